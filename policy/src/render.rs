//! What is written for others to read: ConfigMaps, the settings of other engines, and the CRDs.

pub(crate) mod config_maps;
pub(crate) mod crds;
pub(crate) mod formats;
pub(crate) mod v1;
