//! The names that a spec declares, and the queries that need nothing else of an op.

use super::{Arg, Binding, DTypeRef, DTypeVar, IndexMapping, Param, ParamType, Representation, Role};
use crate::dtype::DType;

/// The tables `[dtypes]`, `[bindings]` and `[params]`. The rest of an op refers to their entries by index.
pub struct Declarations {
    pub vars: Vec<DTypeVar>,
    pub bindings: Vec<Binding>,
    pub params: Vec<Param>,
}

impl Declarations {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(move |binding| binding.role == role)
    }

    /// The first `Source` or `InOut` binding.
    pub fn find_indexed(&self) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.role.is_indexed())
    }

    pub fn representation(&self, dtype: DTypeRef) -> Representation {
        match dtype {
            DTypeRef::Var(var) => self.vars[var].representation,
            DTypeRef::Fixed(_) => Representation::Value,
        }
    }

    /// The dtypes that `dtype` can resolve to.
    pub fn members(&self, dtype: DTypeRef) -> Vec<DType> {
        match dtype {
            DTypeRef::Var(var) => match self.vars[var].derived {
                Some((base, derivation)) => {
                    self.members(DTypeRef::Var(base)).into_iter().map(|dtype| dtype.derive(derivation)).collect()
                }
                None => self.vars[var].members.clone(),
            },
            DTypeRef::Fixed(dtype) => vec![dtype],
        }
    }

    /// The binding that has `fit = "tuples"`.
    pub fn tuples(&self) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.mapping == IndexMapping::Tuples)
    }

    /// The dtype of every variable, binding and scalar param, possibly repeated.
    pub fn list_dtypes(&self) -> impl Iterator<Item = DTypeRef> {
        let scalars = self.params.iter().filter_map(|param| match param.ty {
            ParamType::Scalar(dtype) => Some(dtype),
            _ => None,
        });
        (0..self.vars.len()).map(DTypeRef::Var).chain(self.bindings.iter().map(|binding| binding.dtype)).chain(scalars)
    }

    /// The name of the dtype's alias in WGSL.
    pub fn dtype_alias(&self, dtype: DTypeRef) -> String {
        self.dtype_name(dtype).to_uppercase()
    }

    pub fn dtype_name(&self, dtype: DTypeRef) -> &str {
        match dtype {
            DTypeRef::Var(var) => &self.vars[var].name,
            DTypeRef::Fixed(dtype) => dtype.name,
        }
    }

    pub fn binding(&self, arg: Arg) -> Option<&Binding> {
        if let Arg::Tensor(index) = arg { Some(&self.bindings[index]) } else { None }
    }

    pub fn param_type(&self, arg: Arg) -> Option<ParamType> {
        if let Arg::Param(index) = arg { Some(self.params[index].ty) } else { None }
    }

    pub fn arg_name(&self, arg: Arg) -> &str {
        match arg {
            Arg::Tensor(binding) => &self.bindings[binding].name,
            Arg::Param(param) => &self.params[param].name,
            Arg::Number(_) => "",
        }
    }
}
