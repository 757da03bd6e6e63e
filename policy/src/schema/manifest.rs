//! From a manifest to one of Weir's resources.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use kube::{Resource, ResourceExt};
use schemars::JsonSchema;
use schemars::transform::Transform;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::shape;
use super::structural::schema_of;
use crate::problem::{FieldPath, Findings, Problems, quoted};
use crate::rules::syntax::Syntax;
use crate::rules::text::{is_label_key, is_label_word};

const NAME: &str = "at most 63 letters, digits and inner dots, hyphens or underscores";

/// The schema of a whole manifest, with the parts that the API server checks without being told.
pub(crate) fn schema<K: Resource<DynamicType = ()>, Spec: JsonSchema>(name: Syntax) -> Value {
    let mut metadata = schema_of::<ObjectMeta>();
    metadata["required"] = json!(["name"]);
    for (field, mut syntax) in [("name", name), ("namespace", Syntax::Label)] {
        let mut text = schemars::json_schema!({"type": "string"});
        syntax.transform(&mut text);
        metadata["properties"][field] = text.to_value();
    }
    json!({
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"type": "string", "enum": [K::api_version(&())]},
            "kind": {"type": "string", "enum": [K::kind(&())]},
            "metadata": metadata,
            "spec": schema_of::<Spec>(),
        },
    })
}

/// Reads a manifest as strictly as `kubectl apply` does, but for its status, which is left out.
pub(crate) fn decode<K>(mut manifest: Value, schema: &Value) -> Result<K, Problems>
where
    K: Resource + DeserializeOwned,
{
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove("status");
    }
    let object: K = deserialize(manifest, schema)?;

    let mut findings = Findings::default();
    check_labels(
        object.labels(),
        &FieldPath::of("metadata.labels"),
        &mut findings,
    );
    for key in object.annotations().keys() {
        if !is_label_key(&key.to_ascii_lowercase()) {
            findings.error(FieldPath::of("metadata.annotations").key(key), bad_key());
        }
    }
    findings.finish().map(|_| object)
}

/// Reads any document that has this schema.
pub(crate) fn deserialize<T: DeserializeOwned>(
    mut document: Value,
    schema: &Value,
) -> Result<T, Problems> {
    shape::check(&document, schema)?;
    drop_nulls(&mut document);
    serde_path_to_error::deserialize(document).map_err(|error| {
        let message = error.to_string().escape_debug().to_string();
        Problems::one(FieldPath::default(), message)
    })
}

/// To Kubernetes a null field is an unset one.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Kubernetes' own rules for labels, which no schema states.
pub(crate) fn check_labels(
    labels: &BTreeMap<String, String>,
    path: &FieldPath,
    findings: &mut Findings,
) {
    for (key, value) in labels {
        if !is_label_key(key) {
            findings.error(path.key(key), bad_key());
        } else if !value.is_empty() && !is_label_word(value) {
            let message = format!("must be {NAME}; found {}", quoted(value));
            findings.error(path.key(key), message);
        }
    }
}

fn bad_key() -> String {
    format!("the key must be {NAME}, after an optional prefix such as example.com/")
}
