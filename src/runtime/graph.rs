//! Finding the kernels that a captured graph holds.

use std::ffi::c_int;
use std::ptr;

use super::calls::{Hip, call};
use super::functions::Opaque;
use crate::hip::{Error, Function, status};

const KERNEL_NODE: c_int = 0;
const GRAPH_NODE: c_int = 4;
/// The last type of node that is known to hold no kernel.
const BATCH_MEMORY_NODE: c_int = 14;
/// `hipKernelNodeParams` in words, and where its `func` is.
type KernelNodeParams = [usize; 8];
const FUNCTION_WORD: usize = 3;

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
                        KERNEL_NODE => {
                            let mut params = KernelNodeParams::default();
                            call!(self, hipGraphKernelNodeGetParams(node, params.as_mut_ptr().cast()))?;
                            kernels.push(Function(params[FUNCTION_WORD]));
                        }
                        GRAPH_NODE => {
                            let mut child = ptr::null_mut();
                            call!(self, hipGraphChildGraphNodeGetGraph(node, &mut child))?;
                            graphs.push(child);
                        }
                        ..=BATCH_MEMORY_NODE => {}
                        _ => return Err(Error::NOT_SUPPORTED),
                    }
                }
            }
        }
        Ok(kernels)
    }
}
