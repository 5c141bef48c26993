//! The one node of a job's plan, and its codec.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use crate::cluster::reply::SCHEMA;
use crate::plan::lanes::Exec;

/// No message of Ballista's own starts so.
const MARK: &[u8] = b"\0thalweg ";

/// It never shows its order, so Ballista's logs and pages cannot.
pub struct OrderExec {
    pub order: Vec<u8>,
    properties: Arc<PlanProperties>,
}

impl OrderExec {
    pub fn plan(order: &[u8]) -> Exec {
        Arc::new(Self { order: order.to_vec(), properties: EmptyExec::new(SCHEMA.clone()).properties().clone() })
    }
}

impl fmt::Debug for OrderExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for OrderExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for OrderExec {
    fn name(&self) -> &str {
        "ThalwegShare"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Exec> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Exec>) -> Result<Exec> {
        Ok(self)
    }

    /// An executor puts the work in its place.
    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Err(DataFusionError::Execution("only an executor can work on a share".into()))
    }
}

#[derive(Debug, Default)]
pub struct Codec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Exec],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Exec> {
        match bytes.strip_prefix(MARK) {
            Some(order) => Ok(OrderExec::plan(order)),
            None => self.0.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Exec,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(OrderExec { order, .. }) = node.downcast_ref() else {
            return self.0.try_encode(node, bytes, converter);
        };
        bytes.extend([MARK, order].concat());
        Ok(())
    }
}
