//! Types, struct layouts and constant values.

use naga::{ArraySize, Expression, Handle, Literal, Scalar, Type, TypeInner, VectorSize};

use super::{Result, Writer, unsupported, with_span};

pub fn get_scalar_name(scalar: Scalar) -> Result<&'static str> {
    Ok(match scalar {
        Scalar::BOOL => "bool",
        Scalar::U32 => "u32",
        Scalar::I32 => "i32",
        Scalar::F32 => "f32",
        Scalar::U64 => "u64",
        Scalar::I64 => "i64",
        Scalar::F64 => "f64",
        _ => return unsupported("a 16-bit type"),
    })
}

pub fn format_literal(literal: Literal) -> Result<String> {
    Ok(match literal {
        Literal::Bool(value) => value.to_string(),
        Literal::U32(value) if value > 0xffff => format!("{value:#x}u"),
        Literal::U32(value) => format!("{value}u"),
        Literal::I32(value) if value < 0 => format!("i32({value})"),
        Literal::I32(value) => value.to_string(),
        Literal::U64(value) => format!("{value:#x}ull"),
        Literal::I64(value) => format!("i64({value:#x}ull)"),
        Literal::F32(value) if value.is_sign_negative() => format!("({value:?}f)"),
        Literal::F32(value) => format!("{value:?}f"),
        Literal::F64(value) => format!("f64({value:?})"),
        _ => return unsupported("a 16-bit literal"),
    })
}

impl Writer<'_> {
    pub(super) fn format_type(&self, ty: Handle<Type>) -> Result<String> {
        match &self.module.types[ty].inner {
            TypeInner::Struct { .. } => Ok(self.names.get_struct(ty).to_owned()),
            inner => self.format_type_inner(inner),
        }
    }

    pub(super) fn format_type_inner(&self, inner: &TypeInner) -> Result<String> {
        Ok(match *inner {
            TypeInner::Atomic(Scalar::I64) => return unsupported("`atomic<i64>`"),
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => get_scalar_name(scalar)?.to_owned(),
            TypeInner::Vector { size, scalar: Scalar::U32 } => format!("vec{}u", size as u8),
            TypeInner::Vector { size, scalar } => format!("vec<{}, {}>", get_scalar_name(scalar)?, size as u8),
            TypeInner::Array { base, size: ArraySize::Constant(len), .. } => {
                format!("array<{}, {len}>", self.format_type(base)?)
            }
            TypeInner::Array { base, .. } => format!("slice<{}>", self.format_type(base)?),
            TypeInner::Pointer { base, .. } => format!("{}&", self.format_type(base)?),
            _ => return unsupported("a matrix, texture or other graphics type"),
        })
    }

    /// Formats every struct. Only `Params` is written by the host, so only its layout is asserted.
    pub(super) fn format_structs(&self) -> Result<Vec<String>> {
        let mut structs = Vec::new();
        for (handle, ty) in self.module.types.iter() {
            let TypeInner::Struct { members, span } = &ty.inner else { continue };
            let name = self.names.get_struct(handle);
            let is_params = name == "Params";
            let mut text = format!("struct {}{name} {{\n", if is_params { "alignas(16) " } else { "" });
            for (index, member) in members.iter().enumerate() {
                let ty = with_span(self.module.types.get_span(handle), self.format_type(member.ty))?;
                text += &format!("    {ty} {};\n", self.names.get_member(handle, index));
            }
            text += "};";
            if is_params {
                text += &format!("\nstatic_assert(sizeof(Params) == {span});");
                for (index, member) in members.iter().enumerate().skip(1) {
                    text += &format!(
                        "\nstatic_assert(OFFSET_OF(Params, {}) == {});",
                        self.names.get_member(handle, index),
                        member.offset
                    );
                }
            }
            structs.push(text);
        }
        Ok(structs)
    }

    /// Formats a value of type `ty` from `components`, which must be scalars if `ty` is a vector.
    pub(super) fn format_constructor(&self, ty: Handle<Type>, components: Vec<String>) -> Result<String> {
        Ok(format!("{}{{{}}}", self.format_type(ty)?, components.join(", ")))
    }

    pub(super) fn format_vector(
        &self,
        scalar: Scalar,
        size: VectorSize,
        format_component: impl Fn(usize) -> Result<String>,
    ) -> Result<String> {
        let components = (0..size as usize).map(format_component).collect::<Result<Vec<_>>>()?;
        Ok(format!("{}{{{}}}", self.format_type_inner(&TypeInner::Vector { size, scalar })?, components.join(", ")))
    }

    /// Formats an expression of `module.global_expressions`, which naga has already evaluated.
    pub(super) fn format_constant(&self, handle: Handle<Expression>) -> Result<String> {
        let arena = &self.module.global_expressions;
        match arena[handle] {
            Expression::Literal(value) => format_literal(value),
            Expression::Constant(constant) => self.format_constant(self.module.constants[constant].init),
            Expression::ZeroValue(ty) => Ok(format!("{}{{}}", self.format_type(ty)?)),
            Expression::Compose { ty, ref components } => {
                let flattened = naga::proc::flatten_compose(ty, components, arena, &self.module.types);
                self.format_constructor(
                    ty,
                    flattened.map(|component| self.format_constant(component)).collect::<Result<_>>()?,
                )
            }
            Expression::Splat { size, value } => match arena[value] {
                Expression::Literal(literal) => self.format_vector(literal.scalar(), size, |_| format_literal(literal)),
                _ => unsupported("this constant"),
            },
            _ => unsupported("this constant"),
        }
    }
}
