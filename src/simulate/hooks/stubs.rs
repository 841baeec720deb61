//! A first script, with a stub for each thing that the solver cannot supply.

use std::sync::Arc;

use itertools::Itertools;

use super::ARGUMENTS;
use super::install::{function_type, lacks_body, lacks_value, signature};
use crate::eval::Instance;
use crate::model::{BinaryOp, CarrierId, Expr, ExprKind, Model, Role, Type, VarId};

/// Gives nothing if nothing is missing.
pub fn hook_stubs(model: &Model) -> Option<String> {
    let conjuncts = || model.axioms.iter().flat_map(|axiom| axiom.expr.conjuncts());
    let defines = |it: &Expr, id| matches!(it.kind(), ExprKind::Binary(BinaryOp::Equal, left, _) if left.as_variable() == Some(id));
    let instance = Instance::new(Arc::new(model.clone()), None).ok();
    // Where the axioms allow one value, the solver finds it.
    let is_open = |id: &VarId| match (&instance, &model.variables[*id].role) {
        (Some(instance), Role::Constant) => instance.chosen_constants(0).any(|it| it.0 == *id) || instance.lacks_valuations(),
        (_, role) => lacks_value(role),
    } && !conjuncts().any(|it| defines(it, *id));
    let constants = model.variables.ids().filter(is_open).collect_vec();
    let is_function = |id: &VarId| conjuncts().any(|it| signature(it, *id).is_some());
    // A set is abstract, and not just a supply of names, if such a function measures it.
    let is_abstract = |set: &CarrierId| {
        let measures = |id: &VarId| {
            model.type_includes(&model.variables[*id].ty, |ty| *ty == Type::Carrier(*set))
        };
        model.carriers[*set].deferred && constants.iter().filter(|id| is_function(id)).any(measures)
    };
    let sets = model.carriers.ids().filter(is_abstract).collect_vec();

    let mut text = String::new();
    let mut stub = |about: String, name: &str, parameters: String| {
        text += &format!(
            "\n// {about}\nfn {name}({parameters}) {{\n    throw \"write this hook, or delete it\";\n}}\n"
        );
    };
    for set in &sets {
        let about = "Some elements of the set, such as [#{ x: 0.0, y: 0.0 }, #{ x: 1.0, y: 2.0 }].";
        stub(about.into(), &model.carriers[*set].name, String::new());
    }
    for id in &constants {
        let constant = &model.variables[*id];
        let axioms = conjuncts()
            .filter(|it| it.mentions(*id))
            .map(|it| format!("\n//   {}", model.sources.excerpt(it.span())));
        let sides = function_type(&constant.ty).filter(|_| is_function(id));
        let about = format!(
            "Gives a `{}`.{}",
            model.show_type(sides.map_or(&constant.ty, |it| it.1)),
            axioms.format("")
        );
        stub(about, &constant.name, parameter_list(sides.map_or(0, |it| width(it.0))));
    }
    for routine in model.routines.values().filter(|it| lacks_body(it)).unique_by(|it| it.name) {
        let about = format!("Gives a `{}`.", model.show_type(&routine.result));
        stub(about, &routine.name, parameter_list(routine.parameters.len()));
    }
    let is_unlisted =
        |ty: &Type| *ty == Type::Real || sets.iter().any(|set| *ty == Type::Carrier(*set));
    for action in model.machine.iter().flat_map(|machine| &machine.actions) {
        let parameters = action.parameters.iter().map(|id| &model.variables[*id]);
        let missing =
            parameters.filter(|it| it.domain.is_none() && model.type_includes(&it.ty, is_unlisted));
        let fields = missing.map(|it| format!("{}: ...", it.name)).join(", ");
        if !fields.is_empty() {
            let about = format!("Arguments that the guard allows, as [#{{ {fields} }}].");
            stub(about, &format!("{}{ARGUMENTS}", action.name), "state".into());
        }
    }
    (!text.is_empty()).then(|| format!("// Hooks for simulating {}, in Rhai.\n{text}", model.name))
}

fn parameter_list(count: usize) -> String {
    (1..=count).map(|number| format!("x{number}")).join(", ")
}

/// How many arguments a type of nested pairs stands for.
fn width(ty: &Type) -> usize {
    if let Type::Tuple(parts) = ty { parts.first().map_or(0, width) + 1 } else { 1 }
}
