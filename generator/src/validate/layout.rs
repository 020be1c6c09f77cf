//! The layout of the params struct, as naga computed it.

use naga::common::wgsl::TypeContext;
use naga::{ArraySize, Handle, Module, Type, TypeInner};
use opsmith_abi::params::{StructInfo, TypeInfo};
use serde::Serialize;

use crate::ir::Op;

#[derive(Clone, Default)]
pub struct ParamsLayout {
    pub fields: Vec<Field>,
    pub size: u32,
}

#[derive(Clone, Serialize)]
pub struct Field {
    pub name: String,
    /// In bytes, from the start of the struct that holds it.
    pub offset: u32,
    pub size: u32,
    #[serde(rename = "type")]
    ty: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    doc: &'static str,
    /// The distance between the elements of an array, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    array_stride: Option<u32>,
    /// The fields of a struct, or of each element of an array of structs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Field>,
}

pub fn reflect_params(op: &Op, module: &Module) -> ParamsLayout {
    let params = module.global_variables.iter().find(|(_, global)| global.name.as_deref() == Some("params"));
    let reflect = |ty: Handle<Type>| ParamsLayout {
        fields: reflect_fields(module, ty, Some(op.descriptor.abi.header)),
        size: get_size(module, ty),
    };
    params.map(|(_, global)| reflect(global.ty)).unwrap_or_default()
}

fn get_size(module: &Module, ty: Handle<Type>) -> u32 {
    module.types[ty].inner.size(module.to_ctx())
}

/// `declared` is the Rust struct whose fields `ty` starts with. The runtime writes at its offsets, so they must agree.
fn reflect_fields(module: &Module, ty: Handle<Type>, declared: Option<&'static StructInfo>) -> Vec<Field> {
    let members = match &module.types[ty].inner {
        TypeInner::Struct { members, .. } => members,
        TypeInner::Array { base, .. } => return reflect_fields(module, *base, declared),
        _ => return Vec::new(),
    };
    let fields = members.iter().enumerate().map(|(index, member)| {
        let field = declared.and_then(|declared| declared.fields.get(index));
        if let Some(field) = field {
            assert_eq!(field.offset, member.offset as usize, "`{}` has different offsets in WGSL and Rust", field.name);
        }
        let nested = field.and_then(|field| match field.ty {
            TypeInfo::Struct(nested) | TypeInfo::Array(nested, _) => Some(nested),
            TypeInfo::Named(_) => None,
        });
        Field {
            name: member.name.clone().unwrap_or_default(),
            offset: member.offset,
            size: get_size(module, member.ty),
            ty: module.to_ctx().type_to_string(member.ty),
            doc: field.map_or("", |field| field.doc),
            array_stride: match module.types[member.ty].inner {
                TypeInner::Array { stride, size: ArraySize::Constant(_), .. } => Some(stride),
                _ => None,
            },
            fields: reflect_fields(module, member.ty, nested),
        }
    });
    fields.collect()
}
