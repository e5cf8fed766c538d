//! The price sheets of one scenario.
//!
//! A storage class is only for large segments. Manifests and small or merged objects stay in the
//! bucket's usual class, so the sheet of a class always comes with that of its cloud.

use tierlog_billing::{Invalid, Sheet, invalid};
use tierlog_storage::StorageClass;

use crate::scenario::Load;

#[derive(Clone, Debug)]
pub struct Prices {
    /// The chosen sheet, the scenario's others, and then those built in.
    sheets: Vec<Sheet>,
    base: usize,
}

impl Prices {
    /// A built-in sheet, or else a file.
    pub fn find(name: &str, load: Load<'_>) -> Result<Sheet, Invalid> {
        let bytes = match Sheet::built_in(name) {
            Ok(text) => text.into(),
            Err(unknown) if !name.contains(['.', '/', '\\']) => load(name).map_err(|_| unknown)?,
            Err(_) => load(name)?,
        };
        Sheet::parse(&bytes).map_err(|error| Invalid(format!("{name}: {error}")))
    }

    pub fn new(chosen: Sheet, others: Vec<Sheet>) -> Result<Self, Invalid> {
        let built_in = Sheet::all_built_in().flat_map(|(_, text)| Sheet::parse(text.as_bytes()));
        let mut prices =
            Self { sheets: [chosen].into_iter().chain(others).chain(built_in).collect(), base: 0 };
        prices.base = prices.position(None)?;
        Ok(prices)
    }

    /// The same, with another sheet chosen.
    pub fn choosing(&self, sheet: Sheet) -> Result<Self, Invalid> {
        Self::new(sheet, self.sheets.clone())
    }

    pub fn chosen(&self) -> &Sheet {
        &self.sheets[0]
    }

    /// For the usual class, disks and traffic.
    pub fn base(&self) -> &Sheet {
        &self.sheets[self.base]
    }

    /// For a class that [`Self::class`] has returned.
    pub fn of(&self, class: Option<StorageClass>) -> &Sheet {
        &self.sheets[self.position(class).unwrap_or(self.base)]
    }

    /// What a value of `tier.storage.class` means, if it has a price.
    pub fn class(&self, name: &str) -> Result<Option<StorageClass>, Invalid> {
        let class = match self.chosen().cloud {
            Some(cloud) => {
                let class =
                    cloud.class(name).map_err(|error| Invalid(format!("{name:?}: {error}")))?;
                class.filter(|&class| class != cloud.usual_class())
            }
            None if name.eq_ignore_ascii_case("default") => None,
            None => invalid!(
                "{:?} has no storage classes: choose a sheet with a cloud",
                self.chosen().name
            ),
        };
        self.position(class).map(|_| class)
    }

    fn position(&self, class: Option<StorageClass>) -> Result<usize, Invalid> {
        let (cloud, currency) = (self.chosen().cloud, self.chosen().units.currency);
        let fits = |it: &Sheet| (it.cloud, it.class, it.units.currency) == (cloud, class, currency);
        self.sheets.iter().position(fits).ok_or_else(|| {
            let name = class.map_or("the usual class", StorageClass::name);
            Invalid(format!(
                "no sheet has prices in {currency} for {name}: add one to class_sheets"
            ))
        })
    }
}
