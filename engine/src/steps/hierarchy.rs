//! The `hierarchy` step.

use datafusion::logical_expr::Operator;
use thalweg_dsl::Type;
use thalweg_dsl::flow::Hierarchy;

use super::columns::{Names, listed};
use crate::bind::Binder;
use crate::compile::{Checked, Compiler, all, both};
use crate::expression::Expression;
use crate::operators::hierarchy::{Fact, Flatten};
use crate::plan::{Relation, Slot};
use crate::typing::comparable;

pub fn plan(compiler: &mut Compiler, hierarchy: &Hierarchy) -> Checked<Relation> {
    let (input, step) = (compiler.read(&hierarchy.from)?, compiler.step);
    let mut binder = Binder::new(compiler, &input.fields);
    let ends = all([&hierarchy.child, &hierarchy.parent].map(|text| binder.column(text)));
    let (ends, attributes) = both(ends.and_then(|ends| comparable(&ends)), listed(&input, &hierarchy.attributes))?;
    let [child, parent] = [0, 1].map(|end| unless_empty(&ends[end]));
    let (child_slot, parent_slot) = (child.slot(&ends[0].to_string()), parent.slot(&ends[1].to_string()));
    let plan =
        binder.prepare(&input.plan).compute(step, vec![(child_slot.clone(), child), (parent_slot.clone(), parent)]);
    let (child, parent) = (child_slot, parent_slot);

    // Each row of the result is about these nodes. `is_leaf` is said of the last that is not a level.
    let (nodes, subject): (Vec<String>, _) = match hierarchy.levels {
        None => (vec!["ancestor".into(), "descendant".into()], 1),
        Some(levels) => (["node".into()].into_iter().chain((0..levels).map(|n| format!("level_{n}"))).collect(), 0),
    };
    let linked = |name: &str, ty: &Type, fact| (Slot::derived(name, ty.clone(), [&child, &parent]), fact);
    let mut outputs: Vec<_> =
        nodes.iter().enumerate().map(|(node, name)| linked(name, child.ty(), Fact::Name { node })).collect();
    let mut measures = vec![linked("depth", &Type::Int, Fact::Depth)];
    measures.extend(hierarchy.levels.is_none().then(|| linked("is_root", &Type::Boolean, Fact::IsRoot { node: 0 })));
    measures.push(linked("is_leaf", &Type::Boolean, Fact::IsLeaf { node: subject }));
    outputs.splice(subject + 1..subject + 1, measures);

    let mut names = Names::beside(outputs.iter().map(|(slot, _)| slot));
    for (attribute, listed) in attributes.iter().zip(&hierarchy.attributes) {
        for (node, of) in nodes.iter().enumerate() {
            let name = format!("{of}_{}", attribute.name());
            names.claim(&name, &listed.span, "rename it in a `query` step")?;
            let slot = Slot::derived(&name, attribute.ty().clone(), [attribute]);
            outputs.push((slot, Fact::Attribute { node, column: attribute.clone() }));
        }
    }
    let slots: Vec<Slot> = outputs.iter().map(|(slot, _)| slot.clone()).collect();
    Ok(Relation::new(plan.flatten(Flatten { step, parent, child, levels: hierarchy.levels, outputs }), slots))
}

/// ABAP has no NULL, so empty text is how its tables say "none".
fn unless_empty(node: &Expression) -> Expression {
    if !node.ty.is_text() {
        return node.clone();
    }
    let filled = node.typed(Type::Text).compare(Operator::NotEq, &Expression::text(""));
    Expression::case([(filled, node.clone())], Expression::null(&node.ty))
}
