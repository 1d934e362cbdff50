//! The pretty forms of Shardy's ops. hloc only carries them, to a vendor's plugin or to the pass that removes them.

use super::{Parsed, Parser, fault};
use crate::ir::Attr;
use crate::read::draft::Draft;

impl Parser<'_> {
    pub(super) fn shardy(&mut self, draft: &mut Draft) -> Parsed<()> {
        match &draft.name["sdy.".len()..] {
            "return" => return self.terminator(draft),
            "manual_computation" | "named_computation" => return self.sharded_computation(draft),
            "mesh" => {
                draft.set("sym_name", Attr::string(&self.text.symbol()?));
                self.text.expect("=")?;
                draft.set("mesh", Attr::opaque("sdy", &format!("mesh{}", self.bracketed_text("<")?)));
                draft.attributes.extend(self.optional_fields()?);
                return Ok(());
            }
            _ => draft.operands = vec![self.operand()?.value],
        }
        if self.text.eat_all(&["group_id", "="]) {
            draft.set("group_id", Attr::int(self.text.integer()?));
        } else if self.text.eat_all(&["allowed_direction", "="]) {
            let found = ["NONE", "FORWARD", "BACKWARD", "BOTH"].iter().position(|word| self.text.eat(word));
            let direction = found.map_or_else(|| self.text.expected("a direction"), Ok)?;
            draft.set("allowed_direction", Attr::int32(direction as i32));
        } else {
            draft.set("sharding", Attr::opaque("sdy", &format!("sharding{}", self.bracketed_text("<")?)));
        }
        draft.attributes.extend(self.optional_fields()?);
        self.text.expect(":")?;
        let ty = self.ty()?;
        draft.results.extend((draft.name != "sdy.sharding_group").then_some(ty));
        Ok(())
    }

    /// `<"name">(operands) key=value ... (arguments) { body } : type`
    fn sharded_computation(&mut self, draft: &mut Draft) -> Parsed<()> {
        if self.text.eat("<") {
            draft.set("name", Attr::string(&self.text.bytes()?));
            self.text.expect(">")?;
        }
        let operands = self.parenthesized(Self::operand)?;
        while let (at, Some(key)) = (self.text.start(), self.text.word()) {
            self.text.expect("=")?;
            let body = match key {
                "in_shardings" | "out_shardings" => format!("sharding_per_value<{}>", self.bracketed_text("[")?),
                "manual_axes" => format!("manual_axes{}", self.bracketed_text("{")?),
                _ => return fault(at, "expected in_shardings, out_shardings or manual_axes"),
            };
            draft.set(key, Attr::opaque("sdy", &body));
        }
        let arguments = self.parenthesized(Self::argument)?;
        draft.regions = vec![self.region(Some(&arguments))?];
        draft.attributes.extend(self.optional_fields()?);
        self.functional_type(draft, &operands)
    }
}
