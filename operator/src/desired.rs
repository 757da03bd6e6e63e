//! From what was observed to the ConfigMap writes that are due. Pure.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use weir_policy::internal::{Plan, Problems};

use crate::consequences;
use crate::observe::Observed;
use crate::report::{self, Event};

pub(crate) struct Decision<'a> {
    pub(crate) changes: Vec<Change<'a>>,
    /// What will be true of the Pipeline once the changes are made.
    pub(crate) verdict: Verdict<'a>,
}

pub(crate) struct Change<'a> {
    pub(crate) write: Write<'a>,
    /// What to tell the user once the write has succeeded.
    pub(crate) events: Vec<Event>,
}

/// A write, which holds only if the ConfigMap is still as it was observed.
#[derive(Debug)]
pub(crate) enum Write<'a> {
    Create(ConfigMap),
    Update {
        current: &'a ConfigMap,
        wanted: ConfigMap,
    },
    /// For a ConfigMap that someone has made immutable.
    Recreate {
        current: &'a ConfigMap,
        wanted: ConfigMap,
    },
    Delete(&'a ConfigMap),
}

impl Write<'_> {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Create(wanted) | Self::Update { wanted, .. } | Self::Recreate { wanted, .. } => {
                wanted.name_any()
            }
            Self::Delete(current) => current.name_any(),
        }
    }

    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update { .. } => "update",
            Self::Recreate { .. } => "recreate",
            Self::Delete(_) => "delete",
        }
    }
}

#[derive(Debug)]
pub(crate) enum Verdict<'a> {
    Published(&'a Plan),
    /// Published, except where ConfigMaps of these names belong to someone else.
    Blocked {
        plan: &'a Plan,
        foreign: Vec<String>,
    },
    Invalid(&'a Problems),
    /// The API server refused a write, or could not be reached.
    Failed(String),
}

impl Verdict<'_> {
    pub(crate) fn failed(write: &Write, error: &kube::Error) -> Self {
        let (verb, name) = (write.verb(), write.name());
        Self::Failed(format!("cannot {verb} ConfigMap {name}: {}", cause(error)))
    }
}

pub(crate) fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn decide(observed: &Observed) -> Decision<'_> {
    let Observed {
        pipeline,
        plan,
        config_maps,
    } = observed;
    let plan = match plan {
        Ok(plan) => plan,
        Err(problems) => {
            return Decision {
                changes: Vec::new(),
                verdict: Verdict::Invalid(problems),
            };
        }
    };

    let was_published = report::is_ready(pipeline);
    let mut unwanted: Vec<_> = config_maps.values().collect();
    let (mut changes, mut foreign) = (Vec::new(), Vec::new());
    for mut wanted in weir_policy::internal::config_maps(plan) {
        let name = wanted.name_any();
        wanted
            .owner_references_mut()
            .extend(pipeline.controller_owner_ref(&()));
        unwanted.retain(|other| other.metadata.name != wanted.metadata.name);

        let current = config_maps.get(&name);
        let events = if was_published {
            vec![restored(&name, current.is_some())]
        } else {
            current.map_or_else(Vec::new, |current| consequences::of_edit(current, &wanted))
        };
        if current.is_some_and(|current| !is_owned(current, pipeline)) {
            foreign.push(name);
        } else if let Some(write) = write_for(wanted, current) {
            changes.push(Change { write, events });
        }
    }

    // A copy made by hand keeps the owner reference, but under a name that Weir never gave.
    let prefix = format!("weir.{}.", plan.name);
    unwanted.retain(|map| is_owned(*map, pipeline) && map.name_any().starts_with(&prefix));
    unwanted.retain(|map| map.metadata.deletion_timestamp.is_none());
    let delete = |map| Change {
        write: Write::Delete(map),
        events: Vec::new(),
    };
    changes.extend(unwanted.into_iter().map(delete));

    let verdict = if foreign.is_empty() {
        Verdict::Published(plan)
    } else {
        Verdict::Blocked { plan, foreign }
    };
    Decision { changes, verdict }
}

/// What makes a ConfigMap that is Weir's, or missing, as wanted.
pub(crate) fn write_for(wanted: ConfigMap, current: Option<&ConfigMap>) -> Option<Write<'_>> {
    match current {
        None => Some(Write::Create(wanted)),
        Some(current) if is_up_to_date(current, &wanted) => None,
        Some(current) if needs_recreating(current) => Some(Write::Recreate { current, wanted }),
        Some(current) => Some(Write::Update { current, wanted }),
    }
}

/// Goes by the owner's name and not its uid, so that one that is deleted and applied again takes
/// over from its predecessor without waiting for the garbage collector.
pub(crate) fn is_owned<K: Resource<DynamicType = ()>>(
    object: &impl ResourceExt,
    owner: &K,
) -> bool {
    object.owner_references().iter().any(|it: &OwnerReference| {
        it.controller == Some(true)
            && it.api_version.split('/').next() == Some(&K::group(&()))
            && it.kind == K::kind(&())
            && it.name == owner.name_any()
    })
}

/// The data is Weir's alone. Others may add labels, annotations and owners.
fn is_up_to_date(current: &ConfigMap, wanted: &ConfigMap) -> bool {
    let has_label = |(key, value)| current.labels().get(key) == Some(value);
    let has_owner = |owner| current.owner_references().contains(owner);
    current.data == wanted.data
        && current.binary_data.is_none()
        && wanted.labels().iter().all(has_label)
        && wanted.owner_references().iter().all(has_owner)
}

/// A finalizer would keep the name taken. Such a ConfigMap gets an update, whose refusal is reported.
fn needs_recreating(config_map: &ConfigMap) -> bool {
    config_map.immutable == Some(true) && config_map.finalizers().is_empty()
}

fn restored(name: &str, existed: bool) -> Event {
    let fault = if existed {
        "differed from the plan"
    } else {
        "was missing"
    };
    let note =
        format!("ConfigMap {name} {fault} and was restored; to change it, edit the Pipeline");
    Event::warning("Restored", note)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use weir_policy::internal::POLICY_KEY;

    use super::*;
    use crate::fixtures::{edit, published, unseen};

    fn writes(observed: &Observed) -> Vec<String> {
        let changes = decide(observed).changes.into_iter();
        changes
            .map(|it| format!("{} {}", it.write.verb(), it.write.name()))
            .collect()
    }

    fn events(observed: &Observed) -> Vec<Event> {
        decide(observed)
            .changes
            .into_iter()
            .flat_map(|it| it.events)
            .collect()
    }

    fn tampered(tamper: impl FnOnce(&mut ConfigMap)) -> Observed {
        let mut observed = published();
        tamper(observed.config_maps.get_mut("weir.p.a").unwrap());
        observed
    }

    #[test]
    fn a_new_pipeline_gets_its_config_maps_and_then_nothing_is_due() {
        assert_eq!(
            writes(&unseen()),
            ["create weir.p.a", "create weir.p.a.env"]
        );
        assert_eq!(events(&unseen()), []);
        assert_eq!(writes(&published()), [""; 0]);
    }

    #[test]
    fn only_the_config_map_that_an_edit_changes_is_written() {
        let observed = edit(published(), |spec| spec["suspend"] = json!(true));
        assert_eq!(writes(&observed), ["update weir.p.a"]);
        assert_eq!(events(&observed), []);
    }

    #[test]
    fn a_renamed_stage_s_old_config_maps_go_after_the_new_ones_exist() {
        let observed = edit(published(), |spec| spec["stages"][0]["name"] = json!("b"));
        let expected = [
            "create weir.p.b",
            "create weir.p.b.env",
            "delete weir.p.a",
            "delete weir.p.a.env",
        ];
        assert_eq!(writes(&observed), expected);
    }

    #[test]
    fn an_invalid_edit_writes_nothing() {
        let observed = edit(published(), |spec| spec["stages"] = json!("broken"));
        assert_eq!(writes(&observed), [""; 0]);
        assert!(matches!(decide(&observed).verdict, Verdict::Invalid(_)));
    }

    #[test]
    fn other_tools_may_add_labels_and_annotations() {
        let observed = tampered(|map| {
            map.labels_mut().insert("team".into(), "search".into());
            map.annotations_mut().insert("note".into(), "hello".into());
        });
        assert_eq!(writes(&observed), [""; 0]);
    }

    #[test]
    fn a_config_map_with_weir_s_labels_but_another_owner_is_foreign() {
        let disown: [fn(&mut OwnerReference); 4] = [
            |owner| owner.api_version = "tekton.dev/v1".into(),
            |owner| owner.kind = "Other".into(),
            |owner| owner.name = "other".into(),
            |owner| owner.controller = None,
        ];
        for disown in disown {
            let observed = tampered(|map| disown(&mut map.owner_references_mut()[0]));
            assert_eq!(writes(&observed), [""; 0]);
            let verdict = decide(&observed).verdict;
            assert!(matches!(verdict, Verdict::Blocked { foreign, .. } if foreign == ["weir.p.a"]));

            let removed = edit(observed, |spec| spec["stages"][0]["name"] = json!("b"));
            assert!(!writes(&removed).contains(&"delete weir.p.a".to_owned()));
        }
    }

    #[test]
    fn an_immutable_config_map_is_recreated_unless_a_finalizer_holds_it() {
        for (finalizers, expected) in [(vec![], "recreate"), (vec!["a/b".to_owned()], "update")] {
            let observed = tampered(|map| {
                (map.immutable, map.data) = (Some(true), None);
                map.metadata.finalizers = Some(finalizers);
            });
            assert_eq!(writes(&observed), [format!("{expected} weir.p.a")]);
        }
    }

    #[test]
    fn a_copy_under_another_name_is_left_alone() {
        let mut observed = published();
        let mut copy = observed.config_maps["weir.p.a"].clone();
        copy.metadata.name = Some("backup".into());
        observed.config_maps.insert("backup".into(), copy);
        assert_eq!(writes(&observed), [""; 0]);
    }

    #[test]
    fn undoing_a_hand_edit_of_the_group_is_a_restore_and_not_a_change() {
        let observed = tampered(|map| {
            let policy = map.data.as_mut().unwrap().get_mut(POLICY_KEY).unwrap();
            *policy = policy.replace(r#""old""#, r#""other""#);
        });
        assert_eq!(events(&observed), [restored("weir.p.a", true)]);
    }
}
