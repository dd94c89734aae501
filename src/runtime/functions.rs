//! The one list of the runtime's functions.

#![allow(non_snake_case, reason = "these are HIP's names")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use crate::hip::{Device, Function, Graph, Handle, Stream};

/// Any pointer that is only passed along.
pub type Opaque = *mut c_void;

/// A `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3(pub [c_uint; 3]);

/// Hands the list to the macro `$then`. A function returns `hipError_t` unless its row says otherwise.
///
/// - `intercepted`: exported, and given out in place of the runtime's own when a program looks them up.
/// - `forwarded`: as `intercepted`, but only passed on. After `=>`, a function of `ffi::forward` describes a launch.
/// - `uses`: as `intercepted`. Each takes a compiled-in kernel's address or a variable's symbol, which must be seen
///   first. After `=>`, a function of `ffi::uses` says what it needs. `hipFuncSet*` do so too.
/// - `registration`: as `intercepted`, but routed by their handle.
/// - `loads`: as `intercepted`, and their handlers are told who called.
/// - `used`: only called.
macro_rules! with_function_list {
    ($then:ident) => {
        $then! {
            intercepted {
                hipModuleUnload(module: Handle);
                hipModuleGetFunction(function: *mut Function, module: Handle, name: *const c_char);
                hipModuleGetGlobal(address: Opaque, size: Opaque, module: Handle, name: *const c_char);
                hipModuleGetTexRef(texture: Opaque, module: Handle, name: *const c_char);
                hipModuleGetFunctionCount(count: *mut c_uint, module: Handle);
                hipModuleEnumerateFunctions(functions: *mut Function, count: c_uint, module: Handle);

                hipFuncSetAttribute(function: Function, attribute: c_int, value: c_int);
                hipFuncSetCacheConfig(function: Function, config: c_int);
                hipFuncSetSharedMemConfig(function: Function, config: c_int);
                hipKernelSetAttribute(attribute: c_int, value: c_int, kernel: Function, device: Device);
                hipKernelSetAttributeForDevice(kernel: Function, attribute: c_int, value: c_int, device: Device);
                hipKernelSetCacheConfig(kernel: Function, config: c_int, device: Device);

                hipStreamBeginCapture(stream: Stream, mode: c_int);
                hipStreamBeginCapture_spt(stream: Stream, mode: c_int);
                hipStreamBeginCaptureToGraph(
                    stream: Stream, graph: Opaque, nodes: Opaque, edges: Opaque, count: usize, mode: c_int);
                hipStreamEndCapture(stream: Stream, graph: Opaque);
                hipStreamEndCapture_spt(stream: Stream, graph: Opaque);
                hipStreamDestroy(stream: Stream);
                hipDeviceReset();

                hipGraphClone(clone: *mut Graph, graph: Graph);
                hipGraphInstantiate(executable: *mut Graph, graph: Graph, node: Opaque, log: Opaque, size: usize);
                hipGraphInstantiateWithFlags(executable: *mut Graph, graph: Graph, flags: u64);
                hipGraphInstantiateWithParams(executable: *mut Graph, graph: Graph, params: Opaque);
                hipGraphAddChildGraphNode(node: Opaque, graph: Graph, after: Opaque, count: usize, child: Graph);
                hipGraphExecChildGraphNodeSetParams(executable: Graph, node: Opaque, child: Graph);
                hipGraphExecUpdate(executable: Graph, graph: Graph, node: Opaque, result: Opaque);
                hipGraphDestroy(graph: Graph);
                hipGraphExecDestroy(executable: Graph);

                hipGetProcAddress(
                    name: *const c_char, found: *mut usize, version: c_int, flags: u64, status: Opaque);
                hipGetProcAddress_spt(
                    name: *const c_char, found: *mut usize, version: c_int, flags: u64, status: Opaque);
                hipGetDriverEntryPoint(name: *const c_char, found: *mut usize, flags: u64, status: Opaque);
                hipGetDriverEntryPoint_spt(name: *const c_char, found: *mut usize, flags: u64, status: Opaque);
            }
            forwarded {
                hipLibraryGetModule(module: *mut Handle, library: Opaque);
                hipModuleLaunchKernel(
                    function: Function, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
                    block_x: c_uint, block_y: c_uint, block_z: c_uint,
                    shared_bytes: c_uint, stream: Stream, arguments: Opaque, extra: Opaque)
                    => launch(function, [grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into(), stream);
                hipExtModuleLaunchKernel(
                    function: Function, threads_x: c_uint, threads_y: c_uint, threads_z: c_uint,
                    block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: usize, stream: Stream,
                    arguments: Opaque, extra: Opaque, start: Opaque, stop: Opaque, flags: c_uint)
                    => launch(function, [1; 3], [block_x, block_y, block_z], shared_bytes as u64, stream);
                hipModuleLaunchCooperativeKernel(
                    function: Function, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
                    block_x: c_uint, block_y: c_uint, block_z: c_uint,
                    shared_bytes: c_uint, stream: Stream, arguments: Opaque)
                    => launch(function, [grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into(), stream);
                hipModuleLaunchCooperativeKernelMultiDevice(launches: Opaque, count: c_uint, flags: c_uint);
                hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                    blocks: Opaque, function: Function, block_size: c_int, shared_bytes: usize);
                hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
                    blocks: Opaque, function: Function, block_size: c_int, shared_bytes: usize, flags: c_uint);
                hipModuleOccupancyMaxPotentialBlockSize(
                    grid: Opaque, block: Opaque, function: Function, shared_bytes: usize, limit: c_int);
                hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
                    grid: Opaque, block: Opaque, function: Function, shared_bytes: usize, limit: c_int,
                    flags: c_uint);
            }
            uses {
                hipLaunchKernel(
                    kernel: usize, grid: Dim3, block: Dim3, arguments: Opaque, shared_bytes: usize,
                    stream: Stream)
                    => launch(kernel, stream, shape(grid, block, shared_bytes));
                hipLaunchKernel_spt(
                    kernel: usize, grid: Dim3, block: Dim3, arguments: Opaque, shared_bytes: usize,
                    stream: Stream)
                    => launch(kernel, stream, shape(grid, block, shared_bytes));
                hipExtLaunchKernel(
                    kernel: usize, grid: Dim3, block: Dim3, arguments: Opaque, shared_bytes: usize,
                    stream: Stream, start: Opaque, stop: Opaque, flags: c_int)
                    => launch(kernel, stream, shape(grid, block, shared_bytes));
                hipLaunchKernelExC(
                    config: Opaque, kernel: usize, arguments: Opaque) => configured_launch(kernel, config);
                hipLaunchCooperativeKernel(
                    kernel: usize, grid: Dim3, block: Dim3, arguments: Opaque, shared_bytes: c_uint,
                    stream: Stream)
                    => checked_launch(kernel, stream, shape(grid, block, shared_bytes as usize));
                hipLaunchCooperativeKernel_spt(
                    kernel: usize, grid: Dim3, block: Dim3, arguments: Opaque, shared_bytes: c_uint,
                    stream: Stream)
                    => checked_launch(kernel, stream, shape(grid, block, shared_bytes as usize));
                hipLaunchCooperativeKernelMultiDevice(
                    launches: Opaque, count: c_int, flags: c_uint) => launch_list(launches, count);
                hipExtLaunchMultiKernelMultiDevice(
                    launches: Opaque, count: c_int, flags: c_uint) => launch_list(launches, count);
                hipLaunchByPtr(kernel: usize) => checked_launch(kernel, Stream::NULL, None);

                hipGetFuncBySymbol(function: *mut Function, kernel: usize) => code(kernel);
                hipFuncGetAttributes(attributes: Opaque, kernel: usize) => needing(SymbolNeed::Query, kernel);
                hipKernelNameRefByPtr(
                    kernel: usize, stream: Stream) -> *const c_char => needing(SymbolNeed::Registration, kernel);
                hipOccupancyMaxActiveBlocksPerMultiprocessor(
                    blocks: Opaque, kernel: usize, block_size: c_int, shared_bytes: usize) => code(kernel);
                hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
                    blocks: Opaque, kernel: usize, block_size: c_int, shared_bytes: usize,
                    flags: c_uint) => code(kernel);
                hipOccupancyMaxPotentialBlockSize(
                    grid: Opaque, block: Opaque, kernel: usize, shared_bytes: usize,
                    limit: c_int) => code(kernel);
                hipOccupancyAvailableDynamicSMemPerBlock(
                    bytes: Opaque, kernel: usize, blocks: c_int, block_size: c_int) => code(kernel);
                hipOccupancyMaxActiveClusters(clusters: Opaque, kernel: usize, config: Opaque) => code(kernel);
                hipOccupancyMaxPotentialClusterSize(size: Opaque, kernel: usize, config: Opaque) => code(kernel);

                hipGraphAddKernelNode(
                    node: Opaque, graph: Opaque, after: Opaque, count: usize,
                    params: Opaque) => kernel_node(params);
                hipGraphKernelNodeSetParams(node: Opaque, params: Opaque) => kernel_node(params);
                hipGraphExecKernelNodeSetParams(
                    graph: Opaque, node: Opaque, params: Opaque) => kernel_node(params);
                hipGraphAddNode(
                    node: Opaque, graph: Opaque, after: Opaque, count: usize,
                    params: Opaque) => any_node(params);
                hipGraphNodeSetParams(node: Opaque, params: Opaque) => any_node(params);
                hipGraphExecNodeSetParams(graph: Opaque, node: Opaque, params: Opaque) => any_node(params);

                hipGetSymbolAddress(address: Opaque, symbol: usize) => code(symbol);
                hipGetSymbolSize(size: Opaque, symbol: usize) => code(symbol);
                hipGetTextureReference(texture: Opaque, symbol: usize) => code(symbol);
                hipMemcpyToSymbol(
                    symbol: usize, from: Opaque, size: usize, offset: usize, kind: c_int) => code(symbol);
                hipMemcpyToSymbol_spt(
                    symbol: usize, from: Opaque, size: usize, offset: usize, kind: c_int) => code(symbol);
                hipMemcpyToSymbolAsync(
                    symbol: usize, from: Opaque, size: usize, offset: usize, kind: c_int,
                    stream: Stream) => code(symbol);
                hipMemcpyToSymbolAsync_spt(
                    symbol: usize, from: Opaque, size: usize, offset: usize, kind: c_int,
                    stream: Stream) => code(symbol);
                hipGraphAddMemcpyNodeToSymbol(
                    node: Opaque, graph: Opaque, after: Opaque, count: usize, symbol: usize, from: Opaque,
                    size: usize, offset: usize, kind: c_int) => code(symbol);
                hipGraphMemcpyNodeSetParamsToSymbol(
                    node: Opaque, symbol: usize, from: Opaque, size: usize, offset: usize,
                    kind: c_int) => code(symbol);
                hipGraphExecMemcpyNodeSetParamsToSymbol(
                    graph: Opaque, node: Opaque, symbol: usize, from: Opaque, size: usize, offset: usize,
                    kind: c_int) => code(symbol);
                hipMemcpyFromSymbol(
                    to: Opaque, symbol: usize, size: usize, offset: usize, kind: c_int) => code(symbol);
                hipMemcpyFromSymbol_spt(
                    to: Opaque, symbol: usize, size: usize, offset: usize, kind: c_int) => code(symbol);
                hipMemcpyFromSymbolAsync(
                    to: Opaque, symbol: usize, size: usize, offset: usize, kind: c_int,
                    stream: Stream) => code(symbol);
                hipMemcpyFromSymbolAsync_spt(
                    to: Opaque, symbol: usize, size: usize, offset: usize, kind: c_int,
                    stream: Stream) => code(symbol);
                hipGraphAddMemcpyNodeFromSymbol(
                    node: Opaque, graph: Opaque, after: Opaque, count: usize, to: Opaque, symbol: usize,
                    size: usize, offset: usize, kind: c_int) => code(symbol);
                hipGraphMemcpyNodeSetParamsFromSymbol(
                    node: Opaque, to: Opaque, symbol: usize, size: usize, offset: usize,
                    kind: c_int) => code(symbol);
                hipGraphExecMemcpyNodeSetParamsFromSymbol(
                    graph: Opaque, node: Opaque, to: Opaque, symbol: usize, size: usize, offset: usize,
                    kind: c_int) => code(symbol);
            }
            registration {
                __hipRegisterFatBinary(wrapper: *const c_void) -> usize;
                __hipUnregisterFatBinary(handle: usize) -> ();
                __hipRegisterFunction(
                    handle: usize, address: usize, host_name: *const c_char, name: *const c_char,
                    thread_limit: c_uint, thread: Opaque, block: Opaque, block_size: Opaque,
                    grid_size: Opaque, warp_size: Opaque) -> ();
                __hipRegisterVar(
                    handle: usize, address: usize, name: *const c_char, device_name: *const c_char,
                    is_extern: c_int, size: usize, is_constant: c_int, is_global: c_int) -> ();
                __hipRegisterManagedVar(
                    handle: usize, pointer: Opaque, value: Opaque, name: *const c_char, size: usize,
                    align: c_uint) -> ();
                __hipRegisterSurface(
                    handle: usize, address: usize, name: *const c_char, device_name: *const c_char,
                    kind: c_int, is_extern: c_int) -> ();
                __hipRegisterTexture(
                    handle: usize, address: usize, name: *const c_char, device_name: *const c_char,
                    kind: c_int, is_normalised: c_int, is_extern: c_int) -> ();
            }
            loads {
                hipModuleLoad(module: *mut Handle, path: *const c_char);
                hipModuleLoadData(module: *mut Handle, image: *const c_void);
                hipModuleLoadDataEx(
                    module: *mut Handle, image: *const c_void, count: c_uint, options: Opaque, values: Opaque);
                hipModuleLoadFatBinary(module: *mut Handle, image: *const c_void);
            }
            used {
                hipDeviceSynchronize();
                hipMemGetInfo(free: *mut usize, total: *mut usize);
                hipGetDeviceCount(count: *mut Device);
                hipGetDevice(device: *mut Device);
                hipSetDevice(device: Device);
                hipPeekAtLastError();
                hipRuntimeGetVersion(version: *mut c_int);
                hipGetDeviceProperties(properties: Opaque, device: Device);
                hipGetDevicePropertiesR0600(properties: Opaque, device: Device);
                hipGetStreamDeviceId(stream: Stream) -> Device;
                hipFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Function);
                hipKernelGetParamInfo(kernel: Function, index: usize, offset: Opaque, size: Opaque);

                hipMalloc(address: *mut usize, size: usize);
                hipFree(address: usize);
                hipEventCreateWithFlags(event: *mut usize, flags: c_uint);
                hipEventDestroy(event: usize);
                hipEventRecord(event: usize, stream: Stream);
                hipEventQuery(event: usize);
                hipEventSynchronize(event: usize);
                hipStreamWaitEvent(stream: Stream, event: usize, flags: c_uint);
                hipStreamQuery(stream: Stream);
                hipStreamGetFlags(stream: Stream, flags: *mut c_uint);
                hipStreamIsCapturing(stream: Stream, capture: *mut c_int);
                hipThreadExchangeStreamCaptureMode(mode: *mut c_int);
                hipGetLastError();

                hipGraphGetNodes(graph: Opaque, nodes: *mut Opaque, count: *mut usize);
                hipGraphNodeGetType(node: Opaque, kind: *mut c_int);
                hipGraphKernelNodeGetParams(node: Opaque, params: Opaque);
                hipGraphChildGraphNodeGetGraph(node: Opaque, graph: *mut Opaque);
            }
        }
    };
}
pub(crate) use with_function_list;

/// The type of a row's function.
macro_rules! signature {
    (($($type:ty),*)) => { unsafe extern "C-unwind" fn($($type),*) -> c_int };
    (($($type:ty),*) $returned:ty) => { unsafe extern "C-unwind" fn($($type),*) -> $returned };
}

macro_rules! declare_functions {
    ($($group:ident {
        $($name:ident($($argument:ident: $type:ty),*) $(-> $returned:ty)? $(=> $uses:expr)?;)*
    })*) => {
        /// Each is `None` where the runtime lacks it. C++ exceptions may pass through any of them.
        pub struct Functions {
            $($(pub $name: Option<signature!(($($type),*) $($returned)?)>,)*)*
        }

        impl Functions {
            /// # Safety
            /// `address_of` gives the address of HIP's function of that name, which stays loaded.
            pub(super) unsafe fn resolve(address_of: impl Fn(&CStr) -> Option<usize>) -> Self {
                let address_of = |name: &str| address_of(CStr::from_bytes_with_nul(name.as_bytes()).ok()?);
                Self {
                    $($($name: address_of(concat!(stringify!($name), "\0")).map(|address| {
                        // SAFETY: the list gives this function's signature.
                        unsafe { std::mem::transmute::<usize, signature!(($($type),*) $($returned)?)>(address) }
                    }),)*)*
                }
            }
        }
    };
}
with_function_list!(declare_functions);
