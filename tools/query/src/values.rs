//! Turns stored MessagePack into JSON and into SQL values.

use rmpv::ValueRef;
use rusqlite::types::Value;
use serde::ser::{Serialize, Serializer};

/// Twice what a game can read, since the decoder counts a list and its item apart.
const DEPTH_MAX: usize = 256;

/// Nil if it cannot be read.
pub fn decode(mut bytes: &[u8]) -> ValueRef<'_> {
    rmpv::decode::read_value_ref_with_max_depth(&mut bytes, DEPTH_MAX).unwrap_or(ValueRef::Nil)
}

struct Json<'a>(&'a ValueRef<'a>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ValueRef::Nil | ValueRef::Ext(..) => out.serialize_unit(),
            ValueRef::Boolean(value) => value.serialize(out),
            ValueRef::Integer(value) => {
                value.as_i64().map(i128::from).or(value.as_u64().map(i128::from)).serialize(out)
            }
            ValueRef::F32(value) => value.serialize(out),
            ValueRef::F64(value) => value.serialize(out),
            ValueRef::String(text) => text.as_str().serialize(out),
            ValueRef::Binary(bytes) => out.collect_seq(*bytes),
            ValueRef::Array(items) => out.collect_seq(items.iter().map(Json)),
            ValueRef::Map(fields) => out.collect_map(fields.iter().map(|(key, value)| (text_of(key), Json(value)))),
        }
    }
}

pub fn json_of(value: &ValueRef<'_>) -> String {
    serde_json::to_string(&Json(value)).unwrap_or_default()
}

/// For a key, which JSON has only as text.
pub fn text_of<'a>(value: &'a ValueRef<'_>) -> std::borrow::Cow<'a, str> {
    match value {
        ValueRef::String(text) => text.as_str().unwrap_or_default().into(),
        other => json_of(other).into(),
    }
}

/// SQLite's integers have a sign, so the largest are kept exactly as their digits.
pub fn unsigned(number: u64) -> Value {
    number.try_into().map_or_else(|_| Value::Text(number.to_string()), Value::Integer)
}

/// Lists and maps become JSON.
pub fn sql_of(value: &ValueRef<'_>) -> Value {
    match value {
        ValueRef::Nil | ValueRef::Ext(..) => Value::Null,
        ValueRef::Boolean(value) => (*value).into(),
        ValueRef::Integer(value) => value.as_u64().map_or(value.as_i64().into(), unsigned),
        // By way of its digits, or 0.1 would become 0.10000000149.
        ValueRef::F32(value) => value.to_string().parse::<f64>().ok().into(),
        ValueRef::F64(value) => (*value).into(),
        ValueRef::Binary(bytes) => bytes.to_vec().into(),
        other => text_of(other).into_owned().into(),
    }
}
