//! Finds inputs by the names that frontends give them.
//!
//! A name is a path, however it is punctuated: `params['dense']['w']`, `params.dense.w`, `params/dense/w` and the
//! header's `params_dense_w` are the same.

/// The name of each input, where it has one.
pub type Names<'a> = [Option<&'a str>];

fn steps(name: &str) -> Vec<&str> {
    name.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|step| !step.is_empty()).collect()
}

fn spelled(name: &str) -> String {
    steps(name).join("_")
}

/// The inputs that `wanted` names: one by its number or name, or all those under a name.
pub fn select(names: &Names, wanted: &str) -> Result<Vec<usize>, String> {
    if let Ok(number) = wanted.trim().parse() {
        return Ok(vec![number]);
    }
    let path = spelled(wanted);
    let is_under = |name: &str| {
        let steps = steps(name);
        (1..=steps.len()).any(|count| steps[..count].join("_") == path)
    };
    let found: Vec<usize> = (0..names.len()).filter(|&at| names[at].is_some_and(is_under)).collect();
    let mut roots: Vec<&str> = names.iter().flatten().filter_map(|name| steps(name).first().copied()).collect();
    roots.dedup();
    match (found.is_empty(), roots.is_empty()) {
        (false, _) => Ok(found),
        (_, true) => Err(format!("no argument is named `{wanted}`: this module has no names, so give a number")),
        _ => Err(format!("no argument is named `{wanted}`; there are {}", roots[..roots.len().min(12)].join(", "))),
    }
}

/// The input that each array of a file is for. A key that is an input's name, or the end of just one, decides.
/// The other arrays go to the `expected` inputs in order.
pub fn arrange(names: &Names, keys: &Names, expected: &[usize]) -> Result<Vec<usize>, String> {
    let mut by_ending = rustc_hash::FxHashMap::<String, Vec<(usize, usize)>>::default();
    for (at, steps) in names.iter().enumerate().filter_map(|(at, name)| Some((at, steps((*name)?)))) {
        (0..steps.len())
            .for_each(|skipped| by_ending.entry(steps[skipped..].join("_")).or_default().push((at, skipped)));
    }
    let named = |key: &str| {
        let candidates = by_ending.get(&spelled(key))?;
        let rank = |&(at, skipped): &(usize, usize)| (!expected.contains(&at), skipped);
        let best = candidates.iter().map(rank).min()?;
        let mut found = candidates.iter().filter(|candidate| rank(candidate) == best);
        found.next().filter(|_| found.next().is_none()).map(|&(at, _)| at)
    };
    let matches: Vec<Option<usize>> = keys.iter().map(|key| named((*key)?)).collect();
    let moved = (0..keys.len()).find(|&at| matches[at].is_some_and(|input| expected.get(at) != Some(&input)));
    let key = |at: usize| keys[at].unwrap_or_default();
    let mut free = expected.iter().copied().filter(|input| !matches.contains(&Some(*input)));
    let mut places = Vec::new();
    for (at, &found) in matches.iter().enumerate() {
        let Some(place) = found.or_else(|| free.next()) else {
            return Err(format!("no input is left for `{}`", key(at)));
        };
        if let Some(other) = places.iter().position(|&taken| taken == place) {
            return Err(format!("`{}` and `{}` name the same input", key(other), key(at)));
        }
        // Once the order is known to be wrong, an array that has a name of its own must not be placed by it.
        let is_nameless = key(at).is_empty() || key(at).starts_with("arr_");
        if let (Some(moved), None, Some(Some(name)), false) = (moved, found, names.get(place), is_nameless) {
            return Err(format!(
                "`{}` is matched to an input by its name, but `{}` names none; should it be `{name}`?",
                key(moved),
                key(at)
            ));
        }
        places.push(place);
    }
    Ok(places)
}

#[cfg(test)]
mod tests {
    use super::{arrange, select};

    const NAMES: [Option<&str>; 4] = [Some("params['a']['w']"), Some("params['b']['w']"), Some("x"), None];

    #[test]
    fn a_name_selects_a_leaf_or_a_subtree() {
        assert_eq!(select(&NAMES, "params"), Ok(vec![0, 1]));
        assert_eq!(select(&NAMES, "params.b"), Ok(vec![1]));
        assert_eq!(select(&NAMES, "params_a_w"), Ok(vec![0]));
        assert!(select(&NAMES, "param").unwrap_err().contains("there are params, x"));
    }

    #[test]
    fn keys_decide_where_they_are_names() {
        assert_eq!(arrange(&NAMES, &[Some("b/w"), Some("a/w")], &[0, 1]), Ok(vec![1, 0]));
        assert_eq!(arrange(&NAMES, &[Some("first"), Some("w")], &[0, 1]), Ok(vec![0, 1]));
        assert_eq!(arrange(&NAMES, &[Some("seed"), Some("x")], &[2, 3]), Ok(vec![3, 2]));
        assert!(arrange(&NAMES, &[Some("b.w"), Some("a.v")], &[0, 1]).unwrap_err().contains("`a.v` names none"));
    }
}
