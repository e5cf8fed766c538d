//! A price sheet: what the operator pays for the bucket and the disks.

use std::time::Duration;

use tierlog_settings::parse_duration;
use tierlog_storage::{Cloud, StorageClass};

use crate::fields::{Fields, NUMBER, parse_number};
use crate::plan::{Per, Tariff, Units};
use crate::{Decimal, Invalid, text};

macro_rules! built_in {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../sheets/", $name, ".toml")))),+] };
}

const BUILT_IN: [(&str, &str); 8] = built_in!(
    "s3-standard",
    "s3-standard-ia",
    "s3-glacier-instant",
    "s3-express",
    "gcs-standard",
    "gcs-nearline",
    "azure-hot",
    "azure-cool"
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sheet {
    pub name: String,
    pub region: String,
    /// When the prices were current.
    pub date: String,
    pub units: Units,
    /// Whose bucket it prices, and which class there, if not the usual one.
    pub cloud: Option<Cloud>,
    pub class: Option<StorageClass>,
    /// Per gigabyte-month.
    pub storage: Tariff,
    pub disk: Decimal,
    /// Per gigabyte moved.
    pub retrieval: Decimal,
    pub upload: Decimal,
    pub cross_zone: Option<Decimal>,
    /// An object is billed as if it had at least this size, and lasted at least this long.
    pub min_bytes: u64,
    pub min_duration: Duration,
    /// Per 1,000 requests.
    pub put: Decimal,
    pub get: Decimal,
    pub list: Decimal,
    pub delete: Decimal,
}

impl Sheet {
    pub const DEFAULT: &str = BUILT_IN[0].0;

    /// The file of a sheet that comes with Tierlog.
    pub fn built_in(name: &str) -> Result<&'static str, Invalid> {
        let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let names = BUILT_IN.map(|(name, _)| name).join(", ");
        let refusal =
            || Invalid(format!("there is no price sheet {name:?}: give a file, or {names}"));
        found.map(|&(_, file)| file).ok_or_else(refusal)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let mut file = Fields::parse(bytes)?;
        let label = |text: &str| text::label("", text, 128).ok().map(str::to_owned);
        let mut table = |key| {
            let table = file.table(key)?;
            file.require(key, table, "a table of prices")
        };
        let (mut storage, mut requests, mut disk) =
            (table("storage")?, table("requests")?, table("disk")?);
        let mut network = file.table("network")?.unwrap_or_default();
        let put = requests.need("put", NUMBER, parse_number)?;
        let cloud = file.get("cloud", "s3, gs or az", Cloud::of_scheme)?;
        let class = file.get("class", "a storage class of the sheet's cloud", |name| {
            cloud?
                .class(name)
                .ok()
                .map(|class| class.filter(|&it| Some(it) != cloud.map(Cloud::usual_class)))
        })?;
        let size = |text: &str| text::size(text).filter(|&bytes| bytes <= 1 << 30);
        let span = |text: &str| parse_duration(text).filter(|&span| span <= 3660 * text::DAY);
        let sheet = Self {
            name: file.need("name", "a name", label)?,
            region: file.need("region", "a name", label)?,
            date: file.need("date", "when the prices were current", label)?,
            units: Units::read(&mut file)?,
            cloud,
            class: class.flatten(),
            storage: Tariff::read(&mut storage, Per::Month)?,
            disk: disk.need("price", NUMBER, parse_number)?,
            retrieval: storage.number("retrieval")?.unwrap_or_default(),
            upload: storage.number("upload")?.unwrap_or_default(),
            cross_zone: network.number("cross_zone")?,
            min_bytes: storage
                .get("min_size", "a size of up to 1GiB, such as 128KiB", size)?
                .unwrap_or(0),
            min_duration: storage
                .get("min_duration", "a duration of up to 10 years, such as 30d", span)?
                .unwrap_or_default(),
            put,
            get: requests.need("get", NUMBER, parse_number)?,
            list: requests.number("list")?.unwrap_or(put),
            delete: requests.number("delete")?.unwrap_or_default(),
        };
        [file, storage, requests, disk, network]
            .into_iter()
            .try_for_each(Fields::finish)
            .map(|()| sheet)
    }

    pub fn all_built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
        BUILT_IN.into_iter()
    }
}
