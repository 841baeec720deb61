//! The instance that a snapshot was taken of. These types are part of the file format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub given: Given,
    pub chosen: Chosen,
    pub controller: Option<Controlled>,
}

/// The CSP process under which the machine ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Controlled {
    /// From the folder that holds the specification, with `/` between its parts.
    pub file: String,
    pub process: String,
}

/// What the configuration and the flags said, with the keys of `statelift.toml`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Given {
    pub actions: Option<Vec<String>>,
    pub initial: Option<String>,
    pub constraint: Option<String>,
    #[serde(rename = "final")]
    pub finished: Option<String>,
    pub invariants: Option<String>,
    pub integers: Option<(i64, i64)>,
    pub set_size: Option<usize>,
    pub valuations: Option<usize>,
    pub value_size: Option<usize>,
    pub results: Option<bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sizes: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub domains: BTreeMap<String, String>,
}

/// What statelift decided for itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Chosen {
    pub integers: Option<(i64, i64)>,
    /// The start that was guessed.
    pub initial: Option<String>,
    /// Bounds on the variables that keep growing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<String>,
    /// Only runs of at most this many steps were taken.
    pub depth: Option<u32>,
    /// Of the carrier sets.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sizes: BTreeMap<String, usize>,
}

impl Given {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Chosen {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
