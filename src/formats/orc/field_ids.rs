//! Iceberg's field ids, which ORC keeps among the attributes of its types.

use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{StringPair, Type};

use crate::FieldId;

const ID: &str = "iceberg.id";

fn id_of(node: &Type) -> Option<i32> {
    node.attributes.iter().find(|pair| pair.key() == ID)?.value().parse().ok()
}

pub fn has_ids(types: &[Type]) -> bool {
    types.iter().any(|node| id_of(node).is_some())
}

/// Gives the fields below the type `at` the names that they have among `parts`. The types form a tree.
pub fn rename(types: &mut [Type], at: usize, parts: &[FieldId]) {
    for (number, child) in types[at].subtypes.clone().into_iter().enumerate() {
        let (child, mut part) = (child as usize, parts.get(number));
        if types[at].kind() == Kind::Struct {
            part = FieldId::find(parts, &types[at].field_names[number], id_of(&types[child]));
            FieldId::name_of(part).clone_into(&mut types[at].field_names[number]);
        }
        rename(types, child, part.map_or(&[], |part| &part.parts));
    }
}

/// Records the ids of the fields below the type `at`.
pub fn record(types: &mut [Type], at: usize, parts: &[FieldId]) {
    for (child, part) in types[at].subtypes.clone().into_iter().zip(parts) {
        let pairs = [(ID, part.id.to_string()), ("iceberg.required", part.is_required.to_string())];
        let pairs = pairs.map(|(key, value)| StringPair { key: Some(key.to_owned()), value: Some(value) });
        types[child as usize].attributes.extend(pairs);
        record(types, child as usize, &part.parts);
    }
}
