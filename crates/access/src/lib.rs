//! Users, API keys and roles, and who may do what.
//!
//! Every REST and gRPC request passes through [`Access::authenticate`], and then through [`Caller::admit`] with its
//! endpoint's [`Rule`]. That gives the only handle on the node which the request has, and the handle resolves no name
//! that the caller's roles do not cover.
//!
//! Users, keys and roles are resources in the cluster's state. They hold no hash, only the id of one in the vault.

mod browser;
mod caller;
mod keys;
mod login;
mod privilege;
mod role;
mod secret;
#[cfg(test)]
mod tests;
mod users;
mod vault;

pub use caller::{Caller, Rule};
pub use keys::{KeyFilter, NewKey};
pub use login::{Access, Accounts, Admin};
pub use privilege::Privilege;
pub use role::PrivilegeQuestion;
pub use users::UserChange;
pub use vault::Vault;

fn invalid(reason: impl Into<String>) -> skerry_model::ApiError {
    skerry_model::ErrorKind::IllegalArgument.because(reason)
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
