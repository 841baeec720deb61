//! Rewrites a model so that it uses a script's hooks.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rhai::Map;
use ustr::Ustr;

use super::convert::{from_script, spread, to_script};
use super::script::Script;
use super::{ARGUMENTS, DRAW, Hooks, axioms};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::lts::FaultKind;
use crate::model::{
    BinaryOp, Builtin, CarrierId, Condition, Expr, ExprKind, Field, Host, Lambda, Model, Otherwise,
    RecordType, Representation, Role, Routine, Type, Value, VarId,
};
use crate::source::{FileId, Span};

struct Function {
    name: String,
    arity: usize,
    parameters: Vec<Type>,
    result: Type,
}

struct Functions {
    script: Arc<Script>,
    all: Vec<Function>,
}

impl std::fmt::Debug for Functions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.all.iter().map(|it| &it.name)).finish()
    }
}

impl Host for Functions {
    fn call(
        &self,
        model: &Model,
        function: usize,
        arguments: &[Value],
    ) -> Result<Value, Diagnostic> {
        let Function { name, arity, parameters, result } = &self.all[function];
        let arguments = match arguments {
            [only] => spread(only, *arity),
            several => several.iter().collect(),
        };
        let types = parameters.iter().chain(std::iter::repeat(&Type::Any));
        let arguments = arguments.iter().zip(types).map(|(value, ty)| to_script(model, value, ty));
        let given = self.script.call(name, arguments.collect(), 0)?;
        from_script(model, &given, result).map_err(|what| self.script.wrong(name, &what))
    }
}

struct Installer<'a> {
    model: &'a mut Model,
    functions: Functions,
    /// The constants that hooks stand for.
    hooked: Vec<VarId>,
    promises: Vec<(Span, String)>,
}

impl Hooks {
    pub fn install(
        model: &mut Model,
        file: FileId,
        warnings: &mut Diagnostics,
    ) -> Result<Hooks, Diagnostic> {
        let script = Arc::new(Script::compile(&model.sources, file)?);
        let functions = Functions { script: script.clone(), all: Vec::new() };
        let mut installer =
            Installer { model, functions, hooked: Vec::new(), promises: Vec::new() };
        let (mut proposers, mut can_draw, mut used) = (BTreeMap::new(), false, Vec::new());
        // The other hooks may give elements of a set, so the sets come first.
        let is_set = |name: &str| installer.model.carriers.values().any(|it| it.name == name);
        let hooks = script.hooks().into_iter().sorted_by_key(|(name, _)| !is_set(name));
        for (name, arity) in hooks {
            let mut actions = installer.model.machine.iter().flat_map(|machine| &machine.actions);
            if let Some(index) =
                actions.position(|it| name.strip_suffix(ARGUMENTS) == Some(&it.name))
            {
                proposers.insert(index, name.clone());
                used.push(name);
            } else if installer.install(&name, arity)? {
                used.push(name);
            } else if name == DRAW {
                can_draw = true;
            } else {
                let message = format!(
                    "the hook `{name}` is not used: {} lacks nothing of that name",
                    installer.model.name
                );
                let help = "mark a helper `private`; a value in the configuration overrides a hook";
                warnings.push(
                    Diagnostic::warning(Code::Hook, message)
                        .at(script.definition(&name))
                        .help(help),
                );
            }
        }
        let Installer { model, functions, hooked, promises } = installer;
        model.host = Some(Arc::new(functions));
        model.assumptions.extend(
            (!used.is_empty()).then(|| format!("hooks supply {}", used.iter().sorted().join(", "))),
        );
        let axioms = axioms::watch(model, &hooked, &promises);
        Ok(Hooks { script, proposers, can_draw, axioms, promises })
    }
}

impl Installer<'_> {
    /// False if nothing of that name needs a hook.
    fn install(&mut self, name: &str, arity: usize) -> Result<bool, Diagnostic> {
        let model = &*self.model;
        let carrier =
            model.carriers.iter().find(|(_, it)| it.name == name && it.deferred).map(|it| it.0);
        let constant = model
            .variables
            .iter()
            .find(|(_, it)| it.name == name && lacks_value(&it.role))
            .map(|it| it.0);
        let routines = model
            .routines
            .iter()
            .filter(|(_, it)| it.name == name && lacks_body(it))
            .map(|it| it.0)
            .collect_vec();
        match (carrier, constant) {
            (Some(carrier), _) => self.represent(carrier, name)?,
            (_, Some(constant)) => {
                let definition = match arity {
                    0 => self.constant(constant, name)?,
                    _ => self.function(constant, name, arity)?,
                };
                self.model.variables[constant].role = Role::Defined(definition);
                self.hooked.push(constant);
            }
            _ if routines.is_empty() => return Ok(false),
            _ => {
                for id in routines {
                    let routine = self.model.routines[id].clone();
                    let call =
                        self.call(name, arity, &routine.parameters, &routine.result, routine.span);
                    let call = Expr::new(ExprKind::Narrow(call, routine.result), routine.span);
                    self.model.routines[id].body = self.fill(&routine.body, &call, routine.name);
                }
            }
        }
        Ok(true)
    }

    fn represent(&mut self, carrier: CarrierId, name: &str) -> Result<(), Diagnostic> {
        let (script, span) = (&self.functions.script, self.model.carriers[carrier].span);
        let samples =
            script.call(name, Vec::new(), 0)?.into_array().ok().filter(|it| !it.is_empty());
        let samples = samples.ok_or_else(|| script.wrong(name, "no array of sample elements"))?;
        let ty = samples[0].clone().try_cast::<Map>().map_or(Type::Any, |record| {
            let fields = record.iter().map(|(name, value)| Field {
                name: name.as_str().into(),
                ty: if value.is_float() { Type::Real } else { Type::Any },
            });
            let (name, fields) = (name.into(), fields.collect());
            Type::Record(self.model.records.push(RecordType {
                name,
                span,
                fields,
                invariant: None,
                domain: None,
            }))
        });
        let samples = samples.iter().map(|sample| from_script(self.model, sample, &ty));
        let samples =
            samples.collect::<Result<_, _>>().map_err(|what| script.wrong(name, &what))?;
        self.model.representations.insert(carrier, Representation { ty, samples });
        Ok(())
    }

    fn constant(&self, id: VarId, name: &str) -> Result<Expr, Diagnostic> {
        let (script, constant) = (&self.functions.script, &self.model.variables[id]);
        let value = from_script(self.model, &script.call(name, Vec::new(), 0)?, &constant.ty);
        let value = Expr::literal(value.map_err(|what| script.wrong(name, &what))?, constant.span);
        Ok(Expr::new(ExprKind::Narrow(value, constant.ty.clone()), constant.span))
    }

    /// A function of B. Each call is tested against the axioms of the form `f ∈ A → B`.
    fn function(&mut self, id: VarId, name: &str, arity: usize) -> Result<Expr, Diagnostic> {
        let (span, ty) = (self.model.variables[id].span, self.model.variables[id].ty.clone());
        let Some((from, to)) = function_type(&ty) else {
            let message = format!("`{name}` is not a function, so its hook takes no parameters");
            return Err(
                Diagnostic::error(Code::Hook, message).at(self.functions.script.definition(name))
            );
        };
        let argument = self.model.declare("argument".into(), from.clone(), Role::Local, span);
        let result = self.model.declare("result".into(), to.clone(), Role::Local, span);
        let (mut body, mut domains) = (Expr::variable(result, span), Vec::new());
        for axiom in &self.model.axioms {
            for conjunct in axiom.expr.conjuncts() {
                let Some((from, to)) = signature(conjunct, id) else { continue };
                let place = conjunct.span();
                let within = |id, set: &Expr| {
                    Expr::binary(BinaryOp::In, Expr::variable(id, place), set.clone(), place)
                };
                body = promised(Condition::new(axiom.name, within(result, to)), body);
                domains.push(within(argument, from));
                self.promises.push((place, name.into()));
            }
        }
        let value = self.call(name, arity, &[argument], to, span);
        let outside = ExprKind::Undefined(format!("`{name}` is applied outside its domain"));
        let body = ExprKind::If {
            condition: Expr::and(domains, span),
            then: Expr::new(ExprKind::Let { variable: result, value, body }, span),
            otherwise: Expr::new(outside, span),
        };
        let lambda =
            Lambda { parameters: vec![argument], precondition: None, body: Expr::new(body, span) };
        Ok(Expr::new(ExprKind::Lambda(lambda), span))
    }

    fn call(
        &mut self,
        name: &str,
        arity: usize,
        parameters: &[VarId],
        result: &Type,
        span: Span,
    ) -> Expr {
        let builtin = Builtin::Host(self.functions.all.len());
        let types = parameters.iter().map(|id| self.model.variables[*id].ty.clone()).collect();
        self.functions.all.push(Function {
            name: name.into(),
            arity,
            parameters: types,
            result: result.clone(),
        });
        let arguments = parameters.iter().map(|id| Expr::variable(*id, span)).collect();
        Expr::new(ExprKind::Builtin(builtin, arguments), span)
    }

    /// Puts a call in the place of a missing body. A postcondition then tests its result.
    fn fill(&mut self, expr: &Expr, call: &Expr, name: Ustr) -> Expr {
        match expr.kind() {
            ExprKind::Choose { binder, body, .. } if is_hole(expr) => {
                self.promises.push((binder.condition.span(), name.to_string()));
                let condition = Condition::new(
                    format!("post_{name}").as_str().into(),
                    binder.condition.clone(),
                );
                let (variable, body) = (binder.variables[0], promised(condition, body.clone()));
                Expr::new(ExprKind::Let { variable, value: call.clone(), body }, expr.span())
            }
            _ if is_hole(expr) => call.clone(),
            _ => expr.map_children(|child| self.fill(child, call, name)),
        }
    }
}

fn promised(condition: Condition, body: Expr) -> Expr {
    let span = condition.expr.span();
    Expr::new(ExprKind::Assert { kind: FaultKind::Postcondition, condition, body }, span)
}

fn is_hole(expr: &Expr) -> bool {
    match expr.kind() {
        ExprKind::Choose { binder, otherwise: Otherwise::Unsatisfiable, .. } => {
            binder.variables.len() == 1
        }
        kind => matches!(kind, ExprKind::Unspecified(_)),
    }
}

fn has_hole(expr: &Expr) -> bool {
    is_hole(expr) || expr.children().into_iter().any(has_hole)
}

/// Whether it is a function that is implicit, or not yet specified.
pub fn lacks_body(routine: &Routine) -> bool {
    !routine.is_operation && has_hole(&routine.body)
}

pub fn lacks_value(role: &Role) -> bool {
    match role {
        Role::Defined(definition) => has_hole(definition),
        role => matches!(role, Role::Constant),
    }
}

/// The two sides of a relation's type.
pub fn function_type(ty: &Type) -> Option<(&Type, &Type)> {
    let Type::Set { element, .. } = ty else { return None };
    let Type::Tuple(sides) = &**element else { return None };
    sides.iter().collect_tuple()
}

/// `A` and `B`, if the conjunct is `f ∈ A → B` with any arrow.
pub fn signature(conjunct: &Expr, function: VarId) -> Option<(&Expr, &Expr)> {
    let ExprKind::Binary(BinaryOp::In, member, set) = conjunct.kind() else { return None };
    let ExprKind::Binary(BinaryOp::Relations(_), from, to) = set.kind() else { return None };
    (member.as_variable() == Some(function)).then_some((from, to))
}
