//! The models that replicas connect to, the app aside: Kafka, and the schema registry.

use fastrand::Rng;
use weir_flow::internal::Time;
use weir_policy::internal::StagePlan;

use crate::id::StageId;
use crate::kafka::{LedgerTopic, Topics};
use crate::registry::Registry;
use crate::stage::Stage;

pub(crate) struct Servers {
    /// In the order of their ids.
    stages: Vec<Stage>,
    ledger: LedgerTopic,
    registry: Registry,
    dead_letters_refused_until: Time,
}

impl Servers {
    pub(crate) fn new(rng: Rng) -> Self {
        Self {
            stages: Vec::new(),
            ledger: LedgerTopic::new(rng),
            registry: Registry::default(),
            dead_letters_refused_until: Time::ZERO,
        }
    }

    pub(crate) fn add_stage(&mut self, plan: StagePlan, topics: Topics) -> StageId {
        let id = StageId::new(self.stages.len());
        self.stages.push(Stage::new(id, plan, topics));
        id
    }

    pub(crate) fn stage(&self, id: StageId) -> &Stage {
        &self.stages[id.index()]
    }

    pub(crate) fn stage_mut(&mut self, id: StageId) -> &mut Stage {
        &mut self.stages[id.index()]
    }

    pub(crate) fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter()
    }

    pub(crate) fn stages_mut(&mut self) -> impl Iterator<Item = &mut Stage> {
        self.stages.iter_mut()
    }

    pub(crate) fn ledger(&self) -> &LedgerTopic {
        &self.ledger
    }

    pub(crate) fn ledger_mut(&mut self) -> &mut LedgerTopic {
        &mut self.ledger
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(crate) fn registry_mut(&mut self) -> &mut Registry {
        &mut self.registry
    }

    pub(crate) fn refuse_dead_letters_until(&mut self, time: Time) {
        self.dead_letters_refused_until = time;
    }

    pub(crate) fn refuses_dead_letters(&self, now: Time) -> bool {
        now < self.dead_letters_refused_until
    }
}
