//! Describes the WGSL structs of an op's params, from their Rust definitions in `opsmith-abi`.

use opsmith_abi::iteration::MAX_OPERANDS;
use opsmith_abi::params::{Divisor, FieldInfo, ReflectStruct, StructInfo, TypeInfo};
use serde::Serialize;

use crate::ir::Op;

#[derive(Serialize)]
pub struct ParamsContext {
    structs: Vec<Struct>,
    /// The skeleton's header, then the spec's own fields.
    fields: Vec<Field>,
    /// The path of the first word, which is the index of the launch's error slot.
    error_slot: String,
}

#[derive(Serialize)]
struct Struct {
    name: &'static str,
    fields: Vec<Field>,
}

#[derive(Serialize)]
struct Field {
    name: String,
    ty: String,
}

impl ParamsContext {
    pub fn new(op: &Op) -> Self {
        let header = op.descriptor.abi.header;
        let mut structs = vec![describe_cursor(op), describe_struct(Divisor::INFO)];
        collect_nested_structs(header, &mut structs);
        let spec_fields = op.list_params_fields().into_iter();
        let spec_fields = spec_fields.filter_map(|field| Some(Field { ty: field.ty.wgsl_type()?, name: field.name }));
        let get_first_nested = |field: &&FieldInfo| match field.ty {
            TypeInfo::Struct(nested) => nested.fields.first(),
            _ => None,
        };
        let first_fields = std::iter::successors(header.fields.first(), get_first_nested);
        Self {
            structs,
            fields: describe_struct(header).fields.into_iter().chain(spec_fields).collect(),
            error_slot: first_fields.map(|field| field.name).collect::<Vec<_>>().join("."),
        }
    }
}

fn describe_struct(info: &StructInfo) -> Struct {
    let describe_field = |field: &FieldInfo| Field {
        name: field.name.to_owned(),
        ty: match field.ty {
            TypeInfo::Named(name) => name.to_owned(),
            TypeInfo::Struct(nested) => nested.name.to_owned(),
            TypeInfo::Array(element, len) => format!("array<{}, {len}>", element.name),
        },
    };
    Struct { name: info.name, fields: info.fields.iter().map(describe_field).collect() }
}

fn collect_nested_structs(parent: &StructInfo, structs: &mut Vec<Struct>) {
    for field in parent.fields {
        if let TypeInfo::Struct(nested) | TypeInfo::Array(nested, _) = field.ty
            && structs.iter().all(|known| known.name != nested.name)
        {
            structs.push(describe_struct(nested));
            collect_nested_structs(nested, structs);
        }
    }
}

/// The cursor has a field for each operand, and is padded to its size in Rust.
fn describe_cursor(op: &Op) -> Struct {
    let operands = op.list_operands();
    let padding_words = MAX_OPERANDS - operands.len();
    let padding = [(1, "u32"), (2, "vec2u"), (4, "vec4u")].into_iter().filter(|(words, _)| padding_words & words != 0);
    let names = ["column".to_owned()].into_iter().chain(operands.into_iter().map(|(_, name)| name));
    let fields = names.map(|name| (name, "u32")).chain(padding.map(|(words, ty)| (format!("unused{words}"), ty)));
    Struct { name: "Cursor", fields: fields.map(|(name, ty)| Field { name, ty: ty.to_owned() }).collect() }
}
