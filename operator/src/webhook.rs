//! The HTTPS server that the API server asks about Pods and Weir's resources, and its certificate.

mod certificate;
mod outdated;
mod routes;
mod server;
pub(crate) mod settings;
pub(crate) mod trust;
mod validate;

pub(crate) use routes::routes;
pub(crate) use server::serve;
