//! Scenarios for the simulation. `WEIR_SEEDS=n` tries more schedules, and `WEIR_SEED=n` begins with that one.
//! Without `WEIR_SEEDS` it is then the only one.
#![cfg(test)]

mod crashes;
mod faults;
mod lifetimes;
mod limits;
mod members;
mod records;
mod repairs;
mod scenario;
mod sharing;
mod stuck_keys;
mod tenants;
mod time;
