//! The calls that copy and destroy graphs. A graph may be all that holds a module on the device.
//!
//! Call path: the stub in `exports`, the handler here, the runtime, and `modules::capture`.

use std::ffi::c_int;

use super::entry::intercepted;
use crate::hip::{Graph, status};
use crate::modules::capture;
use crate::runtime::functions::Opaque;
use crate::runtime::last_error;

macro_rules! copies {
    ($($name:ident($($argument:ident: $type:ty),*) => $step:ident($to:expr, $from:ident);)*) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            intercepted!($name($($argument),*), |shim, real| {
                // SAFETY: these are the program's own arguments, and on success the runtime has written the new graph.
                let to = unsafe { status(real($($argument),*)).map(|()| $to) };
                let to = to.inspect_err(|&code| last_error::note(stringify!($name), code, None))?;
                capture::$step(shim.context(), to, $from)
            })
        }
    )*};
}

copies! {
    hipGraphClone(clone: *mut Graph, graph: Graph) => nodes_were_added(*clone, graph);
    hipGraphInstantiate(executable: *mut Graph, graph: Graph, node: Opaque, log: Opaque, size: usize)
        => nodes_were_added(*executable, graph);
    hipGraphInstantiateWithFlags(executable: *mut Graph, graph: Graph, flags: u64)
        => nodes_were_added(*executable, graph);
    hipGraphInstantiateWithParams(executable: *mut Graph, graph: Graph, params: Opaque)
        => nodes_were_added(*executable, graph);
    hipGraphAddChildGraphNode(node: Opaque, graph: Graph, after: Opaque, count: usize, child: Graph)
        => nodes_were_added(graph, child);
    hipGraphExecChildGraphNodeSetParams(executable: Graph, node: Opaque, child: Graph)
        => nodes_were_added(executable, child);
    hipGraphExecUpdate(executable: Graph, graph: Graph, node: Opaque, result: Opaque)
        => nodes_were_replaced(executable, graph);
}

macro_rules! destructors {
    ($($name:ident)*) => {$(
        pub unsafe extern "C-unwind" fn $name(graph: Graph) -> c_int {
            intercepted!($name(graph), |shim, real| {
                // SAFETY: this is the program's own argument.
                let outcome = capture::destroy_graph(shim.context(), graph, || status(unsafe { real(graph) }));
                outcome.inspect_err(|&code| last_error::note(stringify!($name), code, None))
            })
        }
    )*};
}

destructors!(hipGraphDestroy hipGraphExecDestroy);
