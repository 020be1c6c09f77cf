//! C++ names for everything in a module. A WGSL name is kept unless C++ or the prelude reserves it.

use std::collections::{HashMap, HashSet};

use naga::{Constant, Function, GlobalVariable, Handle, Module, Type, TypeInner};

use super::prelude;
use crate::validate::EntryPoint;

/// Keywords and macros of CUDA C++ that WGSL allows as names, and the identifiers that the writer emits.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool catch char char8_t char16_t char32_t \
    class compl concept constexpr delete do double enum errno explicit extern float friend goto inline int linux long \
    main mutable namespace new not not_eq nullptr offsetof operator or or_eq private protected public register requires \
    short signed sizeof static struct template this throw try typedef typeid typename typeof union unix unsigned using \
    virtual void volatile wchar_t xor xor_eq NULL CHECKED ENTRY INLINE blockDim blockIdx gridDim threadIdx warpSize \
    atomicAdd atomicAnd atomicCAS atomicExch atomicMax atomicMin atomicOr atomicXor opsmith \
    alloca va_arg va_copy va_end va_start NOMINMAX STD THROWBADALLOC CU_UUID_HAS_BEEN_DEFINED OPSMITH_CHECKED";

/// The names that are declared in one scope.
#[derive(Clone, Default)]
pub struct Scope(HashSet<String>);

impl Scope {
    /// Adds a valid, unique name based on `preferred_name` to the scope, and returns it.
    pub fn declare(&mut self, preferred_name: &str) -> String {
        let mut base: String =
            preferred_name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        // The compiler's macros use these prefixes.
        if ["_", "cuda", "CUDA", "NV_"].iter().any(|prefix| base.starts_with(prefix)) {
            base.insert(0, 'x');
        }
        let is_available = |name: &String| !self.0.contains(name) && !is_reserved(name);
        let numbered = (1..).map(|number| format!("{base}_{number}"));
        let name = [base.clone()].into_iter().chain(numbered).find(is_available).unwrap_or_default();
        self.0.insert(name.clone());
        name
    }
}

fn is_reserved(name: &str) -> bool {
    static RESERVED_NAMES: std::sync::LazyLock<HashSet<&str>> =
        std::sync::LazyLock::new(|| RESERVED.split_whitespace().chain(prelude::list_helper_names()).collect());
    RESERVED_NAMES.contains(name)
}

#[derive(Default)]
pub struct Names {
    pub file_scope: Scope,
    /// The name of each struct, and the names of its members.
    types: HashMap<Handle<Type>, (String, Vec<String>)>,
    globals: HashMap<Handle<GlobalVariable>, String>,
    constants: HashMap<Handle<Constant>, String>,
    functions: HashMap<Handle<Function>, String>,
}

impl Names {
    pub fn new(module: &Module, entries: &[EntryPoint]) -> Self {
        let mut names = Self::default();
        names.file_scope.0.extend(entries.iter().map(|entry| entry.symbol.clone()));
        let mut declare = |name: &Option<String>| names.file_scope.declare(name.as_deref().unwrap_or("unnamed"));
        // Globals are named first: the C++ bodies of intrinsics refer to them by their WGSL names.
        for (handle, global) in module.global_variables.iter() {
            names.globals.insert(handle, declare(&global.name));
        }
        let list_structs = || {
            module.types.iter().filter_map(|(handle, ty)| match &ty.inner {
                TypeInner::Struct { members, .. } => Some((handle, &ty.name, members)),
                _ => None,
            })
        };
        // In C++ a member hides a type of the same name from the other members.
        let mut type_scope = Scope::default();
        for (handle, name, _) in list_structs() {
            let is_predeclared = module.special_types.predeclared_types.values().any(|other| *other == handle);
            let name = if is_predeclared { declare(&Some("CompareExchangeResult".into())) } else { declare(name) };
            type_scope.0.insert(name.clone());
            names.types.insert(handle, (name, Vec::new()));
        }
        for (handle, _, members) in list_structs() {
            let mut scope = type_scope.clone();
            let members = members.iter().map(|member| scope.declare(member.name.as_deref().unwrap_or("member")));
            names.types.entry(handle).or_default().1 = members.collect();
        }
        for (handle, constant) in module.constants.iter() {
            if matches!(module.types[constant.ty].inner, TypeInner::Scalar(scalar) if !scalar.is_abstract()) {
                names.constants.insert(handle, declare(&constant.name));
            }
        }
        for (handle, function) in module.functions.iter() {
            names.functions.insert(handle, declare(&function.name));
        }
        names
    }

    pub fn get_struct(&self, ty: Handle<Type>) -> &str {
        &self.types[&ty].0
    }

    pub fn get_member(&self, ty: Handle<Type>, index: usize) -> &str {
        &self.types[&ty].1[index]
    }

    pub fn get_global(&self, global: Handle<GlobalVariable>) -> &str {
        &self.globals[&global]
    }

    /// Only scalar constants have a name. Device code cannot index a `constexpr` aggregate, so aggregates are inlined.
    pub fn get_constant(&self, constant: Handle<Constant>) -> Option<&str> {
        self.constants.get(&constant).map(String::as_str)
    }

    pub fn get_function(&self, function: Handle<Function>) -> &str {
        &self.functions[&function]
    }
}
