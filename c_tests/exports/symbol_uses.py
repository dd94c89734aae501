"""Usage: symbol_uses.py REPOSITORY LIBAMDHIP64 HEADER_DIRECTORY...

A function that takes a compiled-in kernel's address or a variable's symbol, and that hipshim does not see, would
reach a binary that is still held back. So hipshim holds back only from a runtime whose exports are all in
known_exports.txt. Each name there must be intercepted, be declared with no parameter that could hold a symbol, or be
listed here with the reason why it need not be.
"""

import re
import sys
from pathlib import Path

from exports import exports_of

# Constant untyped pointers with these names are memory. Any other name might be a symbol.
MEMORY = {"src", "srcHost", "ptr", "dev_ptr", "devPtr", "image", "fatbin", "code", "arg", "value"}

HARMLESS = {
    r"hipFuncSet(Attribute|CacheConfig|SharedMemConfig)": "they are handled beside a module's attributes",
    r"hipGraphKernelNodeGetParams": "it only gives back an address that an intercepted call was given",
    r"_ZN8hip_impl22hipLaunchKernelGGLImpl\w+": "only the HCC compiler called it, and that registered nothing",
    r"_Z\d+hip(Ext|Hcc)ModuleLaunchKernel\w+": "it takes a hipFunction_t",
    r"_Z\d+hip(Create|Destroy)SurfaceObject\w+": "it takes an array",
    r"hipRegisterTracerCallback": "it takes a host function",
    r"__hipGetPCH": "it takes no pointer to anything of the program's",
    # There are no headers here for the functions that came after 7.2.
    r"hipKernel(Get(Attribute|Function|ParamInfo)|Set(Attribute(ForDevice)?|CacheConfig))": "it takes a hipKernel_t",
    r"hipLibraryGet(Global|Managed|Module)|hipModuleEnumerateFunctions": "it takes a library or a module",
    r"hipGetProcAddress_spt": "it is intercepted as a resolver",
    r"hip(DevResourceGenerateDesc|DevSmResourceSplit\w*|\w+GetDevResource|\w*ExecutionCtx\w*|GreenCtxCreate)": (
        "it divides a device between contexts"
    ),
    r"hip(Drv)?Mem(Discard|Prefetch|DiscardAndPrefetch)BatchAsync|hipMem(Get|Set|GetDefault)MemPool": "it takes memory",
    r"hip(ExternalMemoryGetMappedMipmappedArray|MipmappedArrayGetMemoryRequirements)": "it takes an array",
    r"hipExt(Disable|Enable)Logging|hipExtSetLoggingParams|hipProfiler\w+Ext|__hipOnError": "it is for logs and profiles",
    r"hip(DeviceGetLuid|InitDevice|DeviceFlushGPUDirectRDMAWrites)": "it takes a device",
}


def read_headers(directories: list[str]) -> str:
    paths = [path for directory in directories for path in Path(directory).rglob("*.h*")]
    text = "".join(path.read_text(errors="replace") for path in paths if "nvidia" not in str(path))
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)


def structs_with_a_kernel(code: str) -> set[str]:
    structs = re.findall(r"typedef\s+struct\s*\w*\s*\{((?:[^{}]|\{[^{}]*\})*)\}\s*(\w+)\s*;", code)
    found = {name for body, name in structs if re.search(r"void\s*\*\s*(func|symbol|kernel)", body)}
    while more := {name for body, name in structs if found & set(re.findall(r"\w+", body))} - found:
        found |= more
    return found


def may_take_a_symbol(parameters: str, structs: set[str]) -> bool:
    constant = set(re.findall(r"const\s+void\s*\*\s*(\w*)", parameters))
    suggestive = re.search(r"void\s*\*\s*(f|\w*([Ff]unc|[Ss]ymbol|[Kk]ernel)(tion|Ptr)?)\b", parameters)
    return bool(constant - MEMORY or suggestive or structs & set(re.findall(r"\w+", parameters)))


def listed(repository: Path, group: str) -> set[str]:
    text = (repository / "src/runtime/functions.rs").read_text()
    rows = text.split(f" {group} {{\n")[1].split("}")[0]
    return set(re.findall(r"^\s*(\w*hip\w+)\(", rows, flags=re.MULTILINE))


def main(repository: str, runtime: str, *directories: str) -> int:
    code = read_headers(list(directories))
    structs = structs_with_a_kernel(code)
    assert {"hipKernelNodeParams", "hipLaunchParams"} <= structs, structs
    declared: dict[str, bool] = {}
    for name, parameters in re.findall(r"[\w*]\s+(\w*hip\w+)\s*\(([^;{}]*)\)\s*;", code):
        declared[name] = declared.get(name, False) or may_take_a_symbol(parameters, structs)
    for name, renamed in re.findall(r"#define\s+(hip\w+)\s+(hip\w+)", code):
        if name in declared:
            declared.setdefault(renamed, declared[name])
    assert declared["hipLaunchKernel"] and declared["hipGetSymbolSize"] and not declared["hipMemcpy"]

    uses = listed(Path(repository), "uses")
    seen = uses | listed(Path(repository), "registration")
    known = set((Path(repository) / "src/runtime/known_exports.txt").read_text().split())
    exported = {name for name in exports_of(runtime) if "hip" in name and not name.startswith("hip_")}
    problems = [f"{name} is not in known_exports.txt" for name in sorted(exported - known)]
    for name in sorted(known - seen):
        if any(re.fullmatch(it, name) for it in HARMLESS):
            continue
        if name not in declared:
            problems.append(f"{name} is in no header, so nothing says what it takes")
        elif declared[name]:
            problems.append(f"{name} may take a kernel's address or a variable's symbol")

    tested = (Path(repository) / "c_tests/compiled_in/uses.c").read_text()
    untested = {name for name in uses if f'"{name}"' not in tested} - {"hipGetTextureReference"}
    problems += [f"{name} is not in c_tests/compiled_in/uses.c" for name in sorted(untested)]
    print("\n".join(problems) or f"{len(uses)} functions take a symbol, and all are intercepted")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
