//! What ODP adds to a service for each of its data sets. Long names are shortened, so each part is found by its shape.

use super::Metadata;
use super::model::Part;

impl<'a> Metadata<'a> {
    /// The set of delta tokens whose navigation property leads to this type, and that property.
    pub(super) fn tokens_of(&self, ty: &Part<'a>) -> Option<(String, String)> {
        self.sets.iter().find_map(|set| {
            let token = self.model.type_of(set).filter(|token| self.has(token, "DeltaToken"))?;
            let leads_here = |navigation: &Part| {
                self.model.destination(navigation.element).is_some_and(|(destination, _)| destination.path == ty.path)
            };
            let navigation = self.model.members(&token, "NavigationProperty").into_iter().find(leads_here)?;
            Some((set.element.called().to_owned(), navigation.element.called().to_owned()))
        })
    }

    /// The function that gives this flag for a set. Of several, the one whose name is clearly the nearest.
    pub(super) fn function(&self, set: &Part<'a>, flag: &str) -> Option<String> {
        let gives_flag = |function: &Part| {
            let ty = function.element.get("ReturnType").and_then(|ty| self.model.find(ty));
            function.element.first("Parameter").is_none() && ty.is_some_and(|ty| self.has(&ty, flag))
        };
        let functions = self.model.contained("FunctionImport");
        let names = functions.iter().filter(|function| gives_flag(function)).map(|function| function.element.called());
        let mut ranked: Vec<(usize, &str)> = names.map(|name| (overlap(name, set.element.called()), name)).collect();
        ranked.sort_unstable();
        match ranked[..] {
            [.., (second, _), (best, _)] if second == best => None,
            [.., (_, name)] => Some(name.to_owned()),
            [] => None,
        }
    }

    fn has(&self, ty: &Part<'a>, property: &str) -> bool {
        self.model.members(ty, "Property").iter().any(|part| part.element.called() == property)
    }
}

/// The length of the longest end of a function's name that is a part of the set's.
fn overlap(function: &str, set: &str) -> usize {
    let mut ends = function.char_indices().map(|(at, _)| &function[at..]);
    ends.find(|end| set.contains(end)).map_or(0, str::len)
}
