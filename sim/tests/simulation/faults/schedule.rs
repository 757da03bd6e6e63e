//! One seed's stages, traffic and faults.

use std::num::NonZeroU32;

use fastrand::Rng;
use weir_flow::internal::{Answer, PartitionId, Rule};
use weir_sim::{Behavior, Layout, Resources, StageId, World};

use super::plans::{Variety, any_plan, pick, with_decoding};
use super::repairs::{self, Asked};
use crate::scenario::ms;

const FAULTS: usize = 20;

/// A partition with 800 records left, a rate of 4 and a share of a small cap takes five minutes.
const RECOVERY_SECONDS: u32 = 600;

pub(super) struct Schedule {
    world: World,
    variety: Variety,
    decodes: bool,
    /// Each with the seed of its shape.
    stages: Vec<(StageId, u64)>,
    last_seek: Option<Asked>,
    rng: Rng,
}

impl Schedule {
    /// Plays a seed's faults. Violations stay with the world.
    pub(super) fn play(seed: u64, variety: Variety, broken: Option<Rule>) -> Self {
        let mut schedule = Self::new(seed, variety, false, broken);
        for _ in 0..FAULTS {
            schedule.add_traffic();
            schedule.add_fault();
        }
        schedule
    }

    /// The same with decoding and a filter, and a registry that is often away.
    pub(super) fn play_with_decoding(seed: u64, variety: Variety) -> Self {
        let mut schedule = Self::new(seed, variety, true, None);
        for _ in 0..FAULTS {
            let away = ms(pick(&mut schedule.rng, &[0, 0, 500, 6_000]));
            let until = schedule.world.now() + away;
            schedule.world.registry_mut().stay_away(until);
            schedule.add_traffic();
            schedule.add_fault();
        }
        schedule
    }

    /// The same with an edit of `skip` or `seek` before some of the faults.
    pub(super) fn play_with_repairs(seed: u64, variety: Variety) -> Self {
        let mut schedule = Self::new(seed, variety, false, None);
        for _ in 0..FAULTS {
            schedule.add_traffic();
            let Self {
                world, rng, stages, ..
            } = &mut schedule;
            if rng.u8(..3) == 0 {
                let asked = repairs::add(world, stages[0].0, rng);
                schedule.last_seek = asked.or(schedule.last_seek);
            }
            schedule.add_fault();
        }
        schedule
    }

    pub(super) fn world(&self) -> &World {
        &self.world
    }

    /// Ends the faults, after which every record must be settled and committed.
    pub(super) fn recover(self) {
        let Self {
            mut world,
            stages,
            last_seek,
            ..
        } = self;
        world.app_mut().set_behavior(Behavior::steady(ms(10)));
        for replica in world.running() {
            world.ledger_mut().set_delay(replica, ms(5));
        }
        world.app_mut().mend_tenants();
        for &(stage, _) in &stages {
            let mut plan = world.stage(stage).plan().clone();
            if let Some(tenants) = &mut plan.tenants {
                tenants.overrides.clear();
                world.edit(stage, plan, ms(0));
            }
            world.start(stage);
            for id in world.stage(stage).topics().partitions() {
                world.set_arrivals(stage, id, 0).unwrap();
            }
        }
        for _ in 0..RECOVERY_SECONDS {
            if let Err(violation) = world.run(ms(1_000)) {
                panic!("{violation}");
            }
            if stages
                .iter()
                .all(|&(stage, _)| world.stage(stage).is_caught_up())
                && last_seek
                    .as_ref()
                    .is_none_or(|seek| seek.missed(&world).is_none())
            {
                return;
            }
        }
        for (stage, _) in stages {
            show_uncommitted(&world, stage);
        }
        panic!(
            "no progress; not replayed: {:?}",
            last_seek.and_then(|seek| seek.missed(&world))
        );
    }

    fn new(seed: u64, variety: Variety, decodes: bool, broken: Option<Rule>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let behavior = Behavior {
            handler_time: ms(20)..=ms(pick(&mut rng, &[200, 1_500, 9_000])),
            failure_percent: pick(&mut rng, &[0, 5]),
            silence_percent: pick(&mut rng, &[0, 3]),
            deferral_percent: pick(&mut rng, &[0, 10]),
            rejects_every: NonZeroU32::new(17).filter(|_| variety.has_dead_letters()),
            fails_key: (variety == Variety::Time).then_some(1),
            stops_on_close: false,
        };
        let mut world = World::new(seed, behavior);
        if let Some(rule) = broken {
            world.break_rule(rule);
        }
        if variety.has_dead_letters() {
            let mut any = |_| Resources {
                buffer_bytes: pick(&mut rng, &[16 << 10, 128 << 10, 32 << 20]),
                disk_bytes: pick(&mut rng, &[0, 64 << 10, 1 << 30]),
                groups: pick(&mut rng, &[4, 1000]),
            };
            world.set_resources((0..7).map(&mut any).collect());
        }
        let stage_count = pick(&mut rng, &[1, 1, 2]);
        let replicas = rng.usize(2..=4) / stage_count;
        let mut stages = Vec::new();
        for index in 0..stage_count {
            let shape = rng.u64(..);
            let layout = Layout {
                partitions: 4,
                keys: pick(&mut rng, &[3, 50, u32::MAX]).try_into().unwrap(),
                record_batch_size: pick(&mut rng, &[1, 4]).try_into().unwrap(),
            };
            let mut plan = any_plan(index, variety, shape, &mut rng);
            if decodes {
                plan = with_decoding(plan, shape);
            }
            let is_job = plan.job.is_some();
            let stage = world.add_stage(plan, layout).unwrap();
            if is_job {
                for id in world.stage(stage).topics().partitions() {
                    world.produce(stage, id, rng.usize(..200)).unwrap();
                }
            }
            for _ in 0..replicas {
                let replica = world.start(stage);
                world
                    .ledger_mut()
                    .set_delay(replica, ms(pick(&mut rng, &[5, 50, 1_000])));
            }
            stages.push((stage, shape));
        }
        Self {
            world,
            variety,
            decodes,
            stages,
            last_seek: None,
            rng,
        }
    }

    fn any_partition(&mut self, stage: StageId) -> PartitionId {
        pick(
            &mut self.rng,
            &self.world.stage(stage).topics().partitions(),
        )
    }

    fn add_traffic(&mut self) {
        for (stage, _) in self.stages.clone() {
            let id = self.any_partition(stage);
            self.world
                .set_arrivals(stage, id, pick(&mut self.rng, &[0, 0, 3]))
                .unwrap();
        }
        for _ in 0..3 {
            let (stage, _) = pick(&mut self.rng, &self.stages);
            let id = self.any_partition(stage);
            if matches!(self.variety, Variety::Tenants | Variety::Time) {
                let first = self.rng.u32(..4);
                let tenants = first..first + pick(&mut self.rng, &[1, 1, 2, 30]);
                self.world.set_tenants(stage, id, tenants).unwrap();
            }
            self.world
                .produce(stage, id, pick(&mut self.rng, &[1, 30, 100]))
                .unwrap();
            // With a broken rule violations are expected, and the one that is looked for may come later.
            let _ = self.world.run(ms(self.rng.u64(..1_500)));
        }
    }

    fn add_fault(&mut self) {
        let Self {
            world,
            rng,
            variety,
            decodes,
            ..
        } = self;
        let (stage, shape) = pick(rng, &self.stages);
        let running = world.running();
        if running.len() < 2 {
            world.start(stage);
            return;
        }
        let victim = pick(rng, &running);
        let lasts = ms(pick(rng, &[300, 3_000, 8_000, 25_000]));
        let now = world.now();
        if *variety == Variety::Tenants && rng.u8(..4) == 0 {
            let answers = [
                Answer::Failed("500".into()),
                Answer::Busy("429".into(), Some(lasts / 10)),
                Answer::Absent("404".into()),
            ];
            let answer = answers.get(rng.usize(..4)).cloned();
            world.app_mut().mend_tenants();
            world.app_mut().trouble_tenant(rng.u32(..4), answer);
        }
        match rng.u8(..16) {
            0 => {
                world.crash(victim);
                if lasts < ms(5_000) {
                    world.restart(victim);
                }
            }
            1 => world.freeze(victim, lasts),
            2 => world.stop(victim, ms(pick(rng, &[100, 30_000]))),
            3 | 4 => {
                world.start(stage);
            }
            5 => world.rebalance(stage, rng.usize(..4)),
            6 => world
                .ledger_mut()
                .set_delay(victim, ms(pick(rng, &[5, 200, 2_000]))),
            7 => world.ledger_mut().block_reads(victim, now + lasts),
            8 => world.ledger_mut().block_appends(victim, now + lasts),
            9 => {
                for replica in running {
                    world.ledger_mut().block_appends(replica, now + lasts / 3);
                    world.ledger_mut().block_reads(replica, now + lasts / 3);
                }
            }
            10 | 11 => {
                world.ledger_mut().block_appends(victim, now + lasts * 2);
                world.ledger_mut().block_reads(victim, now + lasts * 2);
            }
            fault if fault == 12 || (fault == 15 && *variety == Variety::Tenants) => {
                let mut plan = any_plan(stage.index(), *variety, shape, rng);
                if *decodes {
                    plan = with_decoding(plan, shape);
                }
                plan.seek.clone_from(&world.stage(stage).plan().seek);
                world.edit(stage, plan, ms(2_000));
            }
            13 => world.fail_coordinator(stage, lasts / 3),
            14 if *variety == Variety::AllLimits => world.delete_ledger(lasts / 3),
            14 if variety.has_dead_letters() => world.refuse_dead_letters(lasts),
            _ => {
                // A copy of an old claim is what a producer's retry leaves.
                let old = rng
                    .choice(world.ledger().records())
                    .unwrap_or_default()
                    .to_vec();
                world.append_to_ledger(old[..old.len() / 2].to_vec());
                world.append_to_ledger(old);
            }
        }
    }
}

fn show_uncommitted(world: &World, stage: StageId) {
    let stage = world.stage(stage);
    for id in stage.topics().partitions() {
        let committed = stage.consumer_group().committed(id).unwrap_or(0);
        let end = stage.topics().end(id);
        if committed < end {
            let owner = stage.consumer_group().owner(id);
            let status = owner.and_then(|owner| world.status(owner));
            println!("{id:?} is committed to {committed} of {end}; {owner:?} has {status:?}");
        }
    }
}
