//! Source locations.

use mlir_sys::*;

use super::{Op, ffi, handle, raw_context};
use crate::error::Position;

handle!(Loc, MlirLocation, mlirLocationPrint);

impl Loc {
    pub fn unknown() -> Self {
        Self(unsafe { mlirLocationUnknownGet(raw_context()) })
    }

    pub fn file(file: &str, line: u32, column: u32) -> Self {
        Self(unsafe { mlirLocationFileLineColGet(raw_context(), ffi::string_ref(file), line, column) })
    }

    pub fn named(name: &str, child: Loc) -> Self {
        Self(unsafe { mlirLocationNameGet(raw_context(), ffi::string_ref(name), child.0) })
    }

    pub fn call_site(callee: Loc, caller: Loc) -> Self {
        Self(unsafe { mlirLocationCallSiteGet(callee.0, caller.0) })
    }

    pub fn fused(parts: &[Loc]) -> Self {
        let no_metadata = MlirAttribute { ptr: std::ptr::null() };
        Self(unsafe { mlirLocationFusedGet(raw_context(), parts.len() as isize, parts.as_ptr().cast(), no_metadata) })
    }

    /// The first few places named, innermost first, but those in Python's libraries after the user's own. The reader
    /// puts the place in the file it read at the front.
    pub fn positions(self) -> Vec<Position> {
        let is_position = |loc: &Loc| unsafe { mlirLocationIsAFileLineColRange(loc.0) };
        let position = |loc: Loc| unsafe {
            Position {
                file: ffi::interned(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(loc.0))).to_owned(),
                line: mlirLocationFileLineColRangeGetStartLine(loc.0) as u32,
                column: mlirLocationFileLineColRangeGetStartColumn(loc.0) as u32,
            }
        };
        let mut positions: Vec<Position> = self.parts().filter(is_position).map(position).collect();
        positions.sort_by_key(Position::is_in_library);
        positions
    }

    /// The location that an op had before it was inlined anywhere.
    pub fn before_inlining(self) -> Self {
        let callee = |loc: &Loc| unsafe { mlirLocationIsACallSite(loc.0) }.then(|| loc.children()[0]);
        std::iter::successors(Some(self), callee).last().unwrap_or(self)
    }

    /// Adds the line of Python behind this call to the ops that were inlined for it. Frontends share one function
    /// between the calls of a library routine, and give its ops no line.
    pub fn pass_to(self, inlined: impl IntoIterator<Item = Op>) {
        let Some(at) = self.positions().into_iter().find(Position::is_in_python) else { return };
        let caller = Self::file(&at.file, at.line, at.column);
        inlined.into_iter().for_each(|op| op.set_loc(Self::call_site(op.loc(), caller)));
    }

    /// The first name given, such as an argument's name in Python.
    pub fn name(self) -> Option<&'static str> {
        let named = self.parts().find(|loc| unsafe { mlirLocationIsAName(loc.0) })?;
        Some(ffi::interned(unsafe { mlirIdentifierStr(mlirLocationNameGetName(named.0)) }))
    }

    /// This location and those inside it, in pre-order. Locations share parts, so the walk is cut short.
    fn parts(self) -> impl Iterator<Item = Loc> {
        let mut pending = vec![self];
        let next = move || {
            let loc = pending.pop()?;
            pending.extend(loc.children().into_iter().rev());
            Some(loc)
        };
        std::iter::from_fn(next).take(256)
    }

    fn children(self) -> Vec<Loc> {
        unsafe {
            if mlirLocationIsAFused(self.0) {
                let mut parts = vec![self; mlirLocationFusedGetNumLocations(self.0) as usize];
                mlirLocationFusedGetLocations(self.0, parts.as_mut_ptr().cast());
                parts
            } else if mlirLocationIsACallSite(self.0) {
                vec![Self(mlirLocationCallSiteGetCallee(self.0)), Self(mlirLocationCallSiteGetCaller(self.0))]
            } else if mlirLocationIsAName(self.0) {
                vec![Self(mlirLocationNameGetChildLoc(self.0))]
            } else {
                Vec::new()
            }
        }
    }
}

impl Position {
    /// Notebooks and consoles name their cells in brackets.
    pub fn is_in_python(&self) -> bool {
        self.file.ends_with(".py") || self.file.starts_with("<ipython-input") || self.file.starts_with("<python-input")
    }

    pub fn is_in_library(&self) -> bool {
        let is_installed =
            |folder: &str| matches!(folder, "site-packages" | "dist-packages") || folder.starts_with("python3.");
        self.file.starts_with("<frozen ") || self.is_in_python() && self.file.split(['/', '\\']).any(is_installed)
    }
}

impl From<Loc> for Vec<Position> {
    fn from(loc: Loc) -> Self {
        loc.positions()
    }
}
