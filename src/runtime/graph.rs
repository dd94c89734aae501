//! Finding the kernels that a captured graph holds.

use std::ptr;

use super::calls::{Hip, call};
use super::functions::Opaque;
use super::layouts;
use crate::hip::{Error, Function};

impl Hip {
    /// Asking the graph covers every way to launch a kernel, and costs a launch nothing.
    ///
    /// # Safety
    /// `graph` is a live `hipGraph_t` that no other thread changes.
    pub unsafe fn kernels_in(&self, graph: Opaque) -> Result<Vec<Function>, Error> {
        let (mut graphs, mut kernels) = (vec![graph], Vec::new());
        // SAFETY: each handle is the caller's graph or comes from it, and each result has room.
        unsafe {
            while let Some(graph) = graphs.pop() {
                let mut count = 0;
                call!(self, hipGraphGetNodes(graph, ptr::null_mut(), &mut count))?;
                let mut nodes = vec![ptr::null_mut(); count];
                if count > 0 {
                    call!(self, hipGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
                }
                for node in nodes {
                    let mut kind = 0;
                    call!(self, hipGraphNodeGetType(node, &mut kind))?;
                    match kind {
                        layouts::KERNEL_NODE => {
                            let mut params = [0_usize; layouts::KERNEL_NODE_BYTES / 8];
                            call!(self, hipGraphKernelNodeGetParams(node, params.as_mut_ptr().cast()))?;
                            kernels.push(Function(params[layouts::KERNEL_NODE_FUNCTION_AT / 8]));
                        }
                        layouts::CHILD_GRAPH_NODE => {
                            let mut child = ptr::null_mut();
                            call!(self, hipGraphChildGraphNodeGetGraph(node, &mut child))?;
                            graphs.push(child);
                        }
                        ..=layouts::LAST_KNOWN_NODE => {}
                        _ => return Err(Error::NOT_SUPPORTED),
                    }
                }
            }
        }
        Ok(kernels)
    }
}
