//! Finds the stages: cuts the graph into parts that share only inputs, and collects the parts that are alike.
//!
//! Two things may hold the parts together, and several ways around them are tried. A derivative may be a sum over
//! parts, and is then taken term by term. Parts may share a cheap value, which each then computes for itself.

use hloc_dialects::ops::stages::Signed;
use hloc_dialects::ops::{BinaryOp, Kind, UnaryOp};
use rustc_hash::FxHashMap;

use super::trace::{Graph, LONG_SUM, Node, Role};

/// The most nodes in one instance of each class together.
const MOST_NODES: usize = 400_000;
/// How many ops a value may take that is computed again in each part, for each attempt.
const REPEATED: [u32; 5] = [0, 8, 64, 1024, u32::MAX];
/// What moving one element in or out costs, where an op on a vector costs 1.
const MOVE_COST: usize = 1;

#[derive(Clone, Copy)]
pub enum Target {
    Value { result: usize, position: usize },
    Derivative(usize),
}

/// A graph in its own numbering. Its leaves say only what kind of leaf they are.
#[derive(Default, PartialEq, Eq, Hash, Clone)]
pub struct Form {
    pub nodes: Vec<Node>,
    /// The terms of each output.
    pub outputs: Vec<Vec<Signed>>,
}

pub struct Instance {
    /// The node that each leaf is in the whole graph.
    pub leaves: Vec<u32>,
    /// What each output adds to.
    pub targets: Vec<Target>,
}

pub struct Class {
    pub form: Form,
    pub instances: Vec<Instance>,
}

pub struct Grouping {
    pub classes: Vec<Class>,
    pub has_values: bool,
}

#[derive(Clone)]
pub struct Sum {
    target: Target,
    terms: Vec<Signed>,
}

impl Sum {
    pub fn of(target: Target, nodes: &[u32]) -> Self {
        Self { target, terms: nodes.iter().map(|&node| Signed::new(node as usize)).collect() }
    }
}

/// `values` are computed in the stages too, unless that ties them together.
pub fn group(graph: &mut Graph, derivatives: &[Option<u32>], values: &[Sum], lanes: usize) -> Option<Grouping> {
    let roots: Vec<(Target, u32)> =
        derivatives.iter().enumerate().filter_map(|(at, node)| Some((Target::Derivative(at), (*node)?))).collect();
    let uses = graph.uses(roots.iter().map(|root| root.1));
    let own = graph.uses(values.iter().flat_map(|sum| &sum.terms).map(|term| term.number() as u32));
    let count = |is_used: &dyn Fn(usize) -> bool| {
        (0..uses.len()).filter(|&at| is_used(at) && !graph.nodes[at].operands().is_empty()).count()
    };
    let (least, for_values) = (count(&|at| uses[at] > 0 || own[at] > 0), count(&|at| own[at] > 0));
    let terms = terms_of(graph, &roots, &uses);
    let sizes = tree_sizes(graph);

    let mut best: Option<(usize, Grouping)> = None;
    for (repeated, longest_whole) in REPEATED.into_iter().flat_map(|repeated| [(repeated, LONG_SUM), (repeated, 1)]) {
        for has_values in [true, false].into_iter().skip(usize::from(values.is_empty())) {
            let own = values.iter().filter(|_| has_values).cloned();
            let sum = |(&(target, node), terms): (&(Target, u32), &Vec<Signed>)| match terms.len() {
                count if count <= longest_whole => Sum::of(target, &[node]),
                _ => Sum { target, terms: terms.clone() },
            };
            let sums: Vec<Sum> = roots.iter().zip(&terms).map(sum).chain(own).collect();
            let parts = parts(graph, sums, &|node| sizes[node] <= repeated);
            let Some(classes) = parts.and_then(|parts| classify(graph, parts, 16 * least + MOST_NODES)) else {
                continue;
            };
            let (work, moves) = costs(&classes, lanes);
            let cost = work + MOVE_COST * moves + if has_values { 0 } else { for_values };
            if best.as_ref().is_none_or(|best| cost < best.0) {
                best = Some((cost, Grouping { classes, has_values }));
            }
            if 2 * work * lanes <= 3 * least {
                return best.map(|best| best.1);
            }
        }
    }
    best.map(|best| best.1)
}

/// How many ops on vectors the classes take, and how many elements go in and out.
fn costs(classes: &[Class], lanes: usize) -> (usize, usize) {
    classes.iter().fold((0, 0), |(work, moves), Class { form, instances }| {
        let ops = form.nodes.iter().filter(|node| !node.operands().is_empty()).count();
        let reads = form.nodes.iter().filter(|node| matches!(node, Node::Read { .. } | Node::Seed(_))).count();
        (work + ops * instances.len().div_ceil(lanes), moves + (reads + form.outputs.len()) * instances.len())
    })
}

/// The ops under each node, as if nothing were shared. What no argument moves counts for nothing.
fn tree_sizes(graph: &Graph) -> Vec<u32> {
    let mut sizes: Vec<u32> = Vec::with_capacity(graph.nodes.len());
    for (node, &role) in graph.nodes.iter().zip(&graph.roles) {
        let own = u32::from(role != Role::Fixed && !node.operands().is_empty());
        sizes.push(node.operands().iter().fold(own, |sum, &operand| sum.saturating_add(sizes[operand as usize])));
    }
    sizes
}

/// The terms of the sum that each root is. A factor in front of a long sum goes to each of its terms.
fn terms_of(graph: &mut Graph, roots: &[(Target, u32)], uses: &[u8]) -> Vec<Vec<Signed>> {
    let is_scaling =
        |graph: &Graph, node| matches!(graph.kind(node), Some(Kind::Binary(BinaryOp::Mul | BinaryOp::Div)));
    // Zero for a node that is a term itself.
    let mut counts = vec![0; uses.len()];
    for node in (0..uses.len() as u32).filter(|&node| uses[node as usize] == 1 && graph.is_linear(node)) {
        let operands = graph.nodes[node as usize].operands().iter().filter(|&&operand| graph.is_linear(operand));
        let count: u32 = operands.map(|&operand| counts[operand as usize].max(1)).sum();
        let is_open = graph.kind(node) != Some(&Kind::Select) && (count > LONG_SUM as u32 || !is_scaling(graph, node));
        counts[node as usize] = if is_open { count } else { 0 };
    }
    let each = |&(_, root): &(Target, u32)| {
        let (mut terms, mut pending) = (Vec::new(), vec![(root, false, Vec::new())]);
        while let Some((node, is_negated, mut scalings)) = pending.pop() {
            if counts[node as usize] == 0 {
                let term = scalings.iter().rev().fold(node, |term, &scaling: &u32| {
                    let mut copy = graph.nodes[scaling as usize];
                    if let Node::Apply { operands, .. } = &mut copy {
                        operands[usize::from(!graph.is_linear(operands[0]))] = term;
                    }
                    graph.push(copy, Role::Linear)
                });
                terms.push(Signed::new(term as usize).negated_if(is_negated));
                continue;
            }
            scalings.extend(is_scaling(graph, node).then_some(node));
            for (at, &operand) in graph.nodes[node as usize].operands().iter().enumerate().rev() {
                let flips = matches!(
                    (graph.kind(node), at),
                    (Some(Kind::Unary(UnaryOp::Neg)), _) | (Some(Kind::Binary(BinaryOp::Sub)), 1)
                );
                pending.extend(graph.is_linear(operand).then(|| (operand, is_negated != flips, scalings.clone())));
            }
        }
        terms
    };
    roots.iter().map(each).collect()
}

fn leader(leaders: &mut [u32], mut node: usize) -> usize {
    while leaders[node] as usize != node {
        leaders[node] = leaders[leaders[node] as usize];
        node = leaders[node] as usize;
    }
    node
}

/// The outputs of each connected part, in the order in which the program computes them. `None` if a part is too large.
fn parts(graph: &Graph, sums: Vec<Sum>, is_loose: &dyn Fn(usize) -> bool) -> Option<Vec<Vec<Sum>>> {
    let uses = graph.uses(sums.iter().flat_map(|sum| &sum.terms).map(|term| term.number() as u32));
    let (mut leaders, mut members): (Vec<u32>, _) = ((0..uses.len() as u32).collect(), vec![1u32; uses.len()]);
    for node in (0..uses.len()).filter(|&node| uses[node] > 0 && !is_loose(node)) {
        for operand in graph.nodes[node].operands().iter().map(|&at| at as usize).filter(|&at| !is_loose(at)) {
            let pair = [node, operand].map(|node| leader(&mut leaders, node));
            let (first, second) = (pair[0].min(pair[1]), pair[0].max(pair[1]));
            if first != second {
                leaders[second] = first as u32;
                members[first] += members[second];
                (members[first] as usize <= MOST_NODES).then_some(())?;
            }
        }
    }
    let (mut outputs, mut unused) = (Vec::new(), uses.len());
    for Sum { target, terms } in sums {
        // The loose terms of a short sum make one part, and those of a long sum a part each.
        let is_long = terms.len() > LONG_SUM;
        let part = |term: Signed| {
            unused += usize::from(is_long);
            (if is_loose(term.number()) { unused } else { leader(&mut leaders, term.number()) }, term)
        };
        let mut keyed: Vec<(usize, Signed)> = terms.into_iter().map(part).collect();
        unused += 1;
        keyed.sort_by_key(|term| term.0);
        for run in keyed.chunk_by(|x, y| x.0 == y.0) {
            outputs.push((run[0].0, Sum { target, terms: run.iter().map(|term| term.1).collect() }));
        }
    }
    outputs.sort_by_key(|(part, sum)| (*part, sum.terms[0].number()));
    let (mut parts, mut last) = (Vec::<Vec<Sum>>::new(), usize::MAX);
    for (part, sum) in outputs {
        parts.extend((std::mem::replace(&mut last, part) != part).then(Vec::new));
        parts.last_mut()?.push(sum);
    }
    Some(parts)
}

/// Numbers each part's nodes in the order of a walk from its outputs, so that parts that are alike get one form.
fn classify(graph: &Graph, parts: Vec<Vec<Sum>>, mut budget: usize) -> Option<Vec<Class>> {
    let (mut classes, mut known, mut total) = (Vec::<Class>::new(), FxHashMap::<Form, usize>::default(), 0);
    // The last part to meet each node, and the number that it has there.
    let (mut seen, mut pending) = (vec![(u32::MAX, 0); graph.nodes.len()], Vec::new());
    for (part, sums) in (0..).zip(parts) {
        let (mut form, mut instance) = (Form::default(), Instance { leaves: Vec::new(), targets: Vec::new() });
        for Sum { target, terms } in sums {
            pending.extend(terms.iter().rev().map(|term| term.number()));
            while let Some(&at) = pending.last() {
                let mut node = graph.nodes[at];
                if let Some(&operand) = node.operands().iter().find(|&&operand| seen[operand as usize].0 != part) {
                    pending.push(operand as usize);
                    continue;
                }
                pending.pop();
                if seen[at].0 == part {
                    continue;
                }
                match &mut node {
                    Node::Apply { arity, operands, .. } => {
                        operands[..usize::from(*arity)].iter_mut().for_each(|x| *x = seen[*x as usize].1);
                    }
                    Node::Constant(bits, _) => *bits = 0,
                    Node::Read { position: number, .. } | Node::Seed(number) => *number = 0,
                }
                instance.leaves.extend(node.operands().is_empty().then_some(at as u32));
                seen[at] = (part, form.nodes.len() as u32);
                form.nodes.push(node);
            }
            let own = |term: &Signed| Signed::new(seen[term.number()].1 as usize).negated_if(term.is_negated());
            form.outputs.push(terms.iter().map(own).collect());
            instance.targets.push(target);
        }
        budget = budget.checked_sub(form.nodes.len())?;
        let class = known.get(&form).copied().unwrap_or_else(|| {
            total += form.nodes.len();
            known.insert(form.clone(), classes.len());
            classes.push(Class { form, instances: Vec::new() });
            classes.len() - 1
        });
        (total <= MOST_NODES).then_some(())?;
        classes[class].instances.push(instance);
    }
    Some(classes)
}
