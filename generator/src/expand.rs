//! Expands an op's dtype matrix into its variants.

use crate::ir::{Choice, DTypeRef, DTypeVar, Op, Representation, Variant};

/// The choices for `var`, one per variant along its axis. Dtypes that share a kernel form one choice.
pub fn list_choices(var: &DTypeVar) -> Vec<Choice> {
    let mut choices: Vec<Choice> = Vec::new();
    for &dtype in &var.members {
        let shares_kernel = var.representation == Representation::Width && !var.named.contains(&dtype);
        let label = if shares_kernel { format!("b{}", dtype.width * 8) } else { dtype.name.to_owned() };
        match choices.iter_mut().find(|choice| choice.label == label) {
            Some(choice) => choice.members.push(dtype),
            None => choices.push(Choice { label, members: vec![dtype] }),
        }
    }
    choices
}

pub fn list_variants(op: &Op) -> Vec<Variant> {
    let mut variants = vec![Variant { name: op.name.clone(), choices: Vec::new() }];
    for var in &op.decls.vars {
        if let Some((base, derivation)) = var.derived {
            for variant in &mut variants {
                let dtype = variant.dtype(DTypeRef::Var(base)).derive(derivation);
                variant.choices.push(Choice { label: dtype.name.to_owned(), members: vec![dtype] });
            }
            continue;
        }
        let append_choice = |variant: &Variant, choice: &Choice| Variant {
            name: format!("{}_{}", variant.name, choice.label),
            choices: variant.choices.iter().chain([choice]).cloned().collect(),
        };
        let choices = list_choices(var);
        variants =
            variants.iter().flat_map(|variant| choices.iter().map(|choice| append_choice(variant, choice))).collect();
    }
    variants
}
