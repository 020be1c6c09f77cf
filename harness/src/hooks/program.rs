//! The types and state of a generated hook, and its functions.

use std::collections::HashSet;
use std::rc::Rc;

use super::statements::{Block, ControlFlow};

/// Names that WGSL allows but that conflict with names in C++, GLSL or the code that `opsmith_gen` emits.
const CONFLICTING_NAMES: &str = "va_end float int linux unix assert alloca texture input half double main Element \
    divide locate advance gl_Position sample STD threadIdx clamp_ quotient vec bounded Batch output buffer";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScalarKind {
    Unsigned,
    Signed,
    Float,
    Bool,
}

pub const NUMERIC_KINDS: [ScalarKind; 3] = [ScalarKind::Unsigned, ScalarKind::Signed, ScalarKind::Float];
pub const ARRAY_LEN: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// The component kind and count. A count of 1 represents a scalar.
    Vector(ScalarKind, usize),
    Array(ScalarKind),
    Record,
}

pub const U32: Type = Type::Vector(ScalarKind::Unsigned, 1);
pub const BOOL: Type = Type::Vector(ScalarKind::Bool, 1);
pub const RECORD_MEMBERS: [(&str, Type); 3] =
    [("count", U32), ("pair", Type::Vector(ScalarKind::Signed, 2)), ("items", Type::Array(ScalarKind::Unsigned))];

impl Type {
    pub fn to_wgsl(self) -> String {
        let get_kind_name = |kind: ScalarKind| ["u32", "i32", "f32", "bool"][kind as usize];
        match self {
            Self::Vector(kind, 1) => get_kind_name(kind).into(),
            Self::Vector(kind, size) => format!("vec{size}<{}>", get_kind_name(kind)),
            Self::Array(kind) => format!("array<{}, {ARRAY_LEN}>", get_kind_name(kind)),
            Self::Record => "Record".into(),
        }
    }

    pub fn count_words(self) -> usize {
        match self {
            Self::Vector(_, size) => size,
            Self::Array(_) => ARRAY_LEN,
            Self::Record => RECORD_MEMBERS.iter().map(|(_, ty)| ty.count_words()).sum(),
        }
    }
}

/// The bits of each scalar in a value.
pub type Words = Vec<u32>;

/// No function is recursive, so each variable has one address in `memory`.
#[derive(Default)]
pub struct State {
    pub memory: Vec<u32>,
    /// Set when a float result may be rounded, in which case devices may differ.
    pub is_inexact: bool,
    /// Set once an integer overflows, which is an error in a constant expression.
    pub has_overflowed: bool,
}

pub type Evaluator<T> = Rc<dyn Fn(&mut State) -> T>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Constant,
    Value,
    Variable,
    /// The symbol's single word holds the address of a variable.
    Pointer,
}

#[derive(Clone)]
pub struct Symbol {
    pub text: String,
    pub ty: Type,
    pub access: Access,
    pub address: usize,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Symbol>,
    pub return_type: Type,
    pub body: Evaluator<ControlFlow>,
}

pub struct Generator {
    pub rng: fastrand::Rng,
    pub symbols: Vec<Symbol>,
    pub functions: Vec<Function>,
    /// The initial memory: the values of the module's constants, and zeroed words for every variable.
    pub memory: Vec<u32>,
    used_names: HashSet<String>,
}

impl Generator {
    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn choose_type(&mut self) -> Type {
        let kind = self.choose(&NUMERIC_KINDS);
        match self.rng.u8(..12) {
            0 => Type::Record,
            1 | 2 => Type::Array(kind),
            3 => Type::Vector(ScalarKind::Bool, self.rng.usize(1..=2)),
            4..=6 => Type::Vector(kind, self.rng.usize(2..=4)),
            _ => Type::Vector(kind, 1),
        }
    }

    fn choose_unused_name(&mut self) -> String {
        let conflicting_name = self.choose(&CONFLICTING_NAMES.split_whitespace().collect::<Vec<_>>()).to_owned();
        let uses_conflicting_name = self.rng.u8(..5) == 0 && !self.used_names.contains(&conflicting_name);
        let name = if uses_conflicting_name { conflicting_name } else { format!("v{}", self.used_names.len()) };
        self.used_names.insert(name.clone());
        name
    }

    /// Declares a new symbol in the current scope, and allocates its memory.
    pub fn declare(&mut self, ty: Type, access: Access) -> Symbol {
        let symbol = Symbol { text: self.choose_unused_name(), ty, access, address: self.memory.len() };
        self.memory.resize(symbol.address + ty.count_words(), 0);
        self.symbols.push(symbol.clone());
        symbol
    }

    fn generate_constant(&mut self) -> String {
        let ty = self.choose_type();
        let (value, words) = self.generate_constant_expression(ty);
        let symbol = self.declare(ty, Access::Constant);
        self.memory[symbol.address..].copy_from_slice(&words);
        format!("const {} = {};\n", symbol.text, value.text)
    }

    fn generate_helper(&mut self) -> String {
        let (name, return_type, outer_symbol_count) =
            (self.choose_unused_name(), self.choose_type(), self.symbols.len());
        let first_access = self.choose(&[Access::Pointer, Access::Pointer, Access::Value]);
        let first_type = if self.rng.bool() { U32 } else { self.choose_type() };
        let parameters = vec![self.declare(first_type, first_access), self.declare(U32, Access::Value)];
        let Block { text, run } = self.generate_body(return_type, 3);
        self.symbols.truncate(outer_symbol_count);
        let format_parameter = |parameter: &Symbol| match parameter.access {
            Access::Pointer => format!("{}: ptr<function, {}>", parameter.text, parameter.ty.to_wgsl()),
            _ => format!("{}: {}", parameter.text, parameter.ty.to_wgsl()),
        };
        let signature = format!(
            "fn {name}({}, {}) -> {}",
            format_parameter(&parameters[0]),
            format_parameter(&parameters[1]),
            return_type.to_wgsl()
        );
        self.functions.push(Function { name, parameters, return_type, body: run });
        format!("{signature} {{\n{text}}}\n")
    }
}

pub struct Program {
    pub text: String,
    memory: Vec<u32>,
    input_address: usize,
    body: Evaluator<ControlFlow>,
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        let mut generator =
            Generator { rng, symbols: vec![], functions: vec![], memory: vec![], used_names: HashSet::new() };
        let members = RECORD_MEMBERS.map(|(name, ty)| format!("{name}: {}", ty.to_wgsl())).join(", ");
        let mut text = format!("struct Record {{ {members} }}\n");
        text.extend((0..2).map(|_| generator.generate_constant()));
        text.extend((0..2).map(|_| generator.generate_helper()));

        let [a, b] = [(); 2].map(|()| generator.declare(U32, Access::Value));
        let Block { text: body, run } = generator.generate_body(U32, 6);
        // `opsmith_gen` rejects a function whose name occurs only once, so a comment mentions each helper.
        let names: Vec<_> = generator.functions.iter().map(|function| function.name.as_str()).collect();
        text += &format!("// It may call {}.\n", names.join(" and "));
        text += &format!("fn apply(a: u32, b: u32) -> u32 {{\nlet {} = a;\nlet {} = b;\n{body}}}\n", a.text, b.text);
        Self { text, memory: generator.memory, input_address: a.address, body: run }
    }

    /// Evaluates `apply(a, b)`. Returns `None` if devices may round the result differently.
    pub fn evaluate(&self, a: u32, b: u32) -> Option<u32> {
        let mut state = State { memory: self.memory.clone(), ..State::default() };
        state.memory[self.input_address..][..2].copy_from_slice(&[a, b]);
        let ControlFlow::Return(words) = (self.body)(&mut state) else { unreachable!("every body ends in a `return`") };
        (!state.is_inexact).then_some(words[0])
    }
}
