//! All ACLs, arranged so that finding those of one resource does not depend on how many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use super::{Acl, Pattern, Resource, ResourceType, WILDCARD};

type ByName = BTreeMap<Arc<str>, Arc<BTreeSet<Acl>>>;

#[derive(Clone, Debug, Default)]
pub struct Acls {
    sets: BTreeMap<(ResourceType, Pattern), ByName>,
    count: usize,
}

impl Acls {
    /// In order of resource.
    pub fn iter(&self) -> impl Iterator<Item = &Acl> {
        self.sets.values().flat_map(ByName::values).flat_map(|acls| acls.iter())
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        let named = self.sets.get(&(acl.resource_type, acl.pattern));
        named.and_then(|it| it.get(&*acl.name)).is_some_and(|acls| acls.contains(acl))
    }

    pub(crate) fn insert(&mut self, acl: Acl) {
        let named = self.sets.entry((acl.resource_type, acl.pattern)).or_default();
        let acls = named.entry(acl.name.as_str().into()).or_default();
        self.count += usize::from(Arc::make_mut(acls).insert(acl));
    }

    pub(crate) fn remove(&mut self, acl: &Acl) {
        let named = self.sets.entry((acl.resource_type, acl.pattern)).or_default();
        let Some(acls) = named.get_mut(&*acl.name) else { return };
        self.count -= usize::from(Arc::make_mut(acls).remove(acl));
        if acls.is_empty() {
            named.remove(&*acl.name);
        }
    }

    pub(crate) fn of_type(&self, kind: ResourceType) -> impl Iterator<Item = &Acl> {
        let sets = self.sets.range((kind, Pattern::Literal)..=(kind, Pattern::Prefixed));
        sets.flat_map(|(_, named)| named.values()).flat_map(|acls| acls.iter())
    }

    /// Those that speak of `resource`, to whomever.
    pub(crate) fn covering(&self, resource: Resource<'_>) -> impl Iterator<Item = &Acl> {
        let Resource { kind, name } = resource;
        let set = |pattern| self.sets.get(&(kind, pattern)).into_iter();
        let literal = set(Pattern::Literal).flat_map(move |it| [it.get(name), it.get(WILDCARD)]);
        let prefixed = set(Pattern::Prefixed).flat_map(move |it| prefixes(it, name));
        literal.flatten().chain(prefixed).flat_map(|acls| acls.iter())
    }
}

/// The entries whose keys `name` begins with, longest first.
fn prefixes<'a, T>(all: &'a BTreeMap<Arc<str>, T>, mut name: &str) -> impl Iterator<Item = &'a T> {
    std::iter::from_fn(move || {
        while !name.is_empty() {
            // Any prefix sorts between what this key shares with the name, and this key.
            let (key, value) = all.range::<str, _>((Unbounded, Included(name))).next_back()?;
            let shared = key.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
            let is_prefix = shared == key.len();
            name = &name[..name.floor_char_boundary(shared.saturating_sub(is_prefix.into()))];
            if is_prefix {
                return Some(value);
            }
        }
        None
    })
}
