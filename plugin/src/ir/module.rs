//! Modules, functions, and the pipeline that the pass runs in.

use super::shim::{self, HostRef, Text};
use super::value::llvm;
use super::{Block, Ty, Value};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMPointerSize, LLVMSizeOfTypeInBits};
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMVisibility};
use std::ffi::{CStr, CString};
use std::io::Write;

/// How the pass was asked for. In step with the shim, which alone makes these.
#[repr(i32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code)]
pub enum Mode {
    Pipeline,
    Standalone,
    PrintScops,
    PrintDeps,
    PrintPlans,
    PrintAst,
}

#[derive(Clone, Copy)]
pub struct Host(pub(super) HostRef);

#[derive(Clone, Copy)]
pub struct Module(pub(super) LLVMModuleRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function(pub(super) LLVMValueRef);

/// An alias scope for each array of one nest.
#[derive(Clone)]
pub struct Scopes(Vec<LLVMMetadataRef>);

/// # Safety
///
/// The pointers must be those of a running pass, with `only` null or a function. The handles must not outlive the run.
pub unsafe fn handles(module: LLVMModuleRef, only: LLVMValueRef, host: HostRef) -> (Module, Option<Function>, Host) {
    (Module(module), (!only.is_null()).then_some(Function(only)), Host(host))
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("no NUL is left")
}

impl Host {
    pub fn run_passes(self, function: Function, pipeline: &str) {
        assert!(llvm!(shim::hedra_run_passes(self.0, function.0, Text::new(pipeline))), "bad pipeline {pipeline}");
    }

    /// Whether the source or a profile says that a loop's first block hardly ever runs.
    pub fn is_cold(self, header: Block) -> bool {
        llvm!(shim::hedra_is_cold(self.0, header.0))
    }

    /// Whether all loops will be optimized again when the whole program is linked.
    pub fn precedes_full_lto(self) -> bool {
        llvm!(shim::hedra_precedes_full_lto(self.0))
    }

    pub fn forget(self, function: Function) {
        llvm!(shim::hedra_forget_analyses(self.0, function.0));
    }

    /// Whether two accesses, each given with the pointer that it starts from, can never touch the same byte.
    pub fn never_alias(self, first: (Value, Value), second: (Value, Value)) -> bool {
        assert!(first.0.is_instruction() && second.0.is_instruction());
        llvm!(shim::hedra_never_alias(self.0, first.0.0, first.1.0, second.0.0, second.1.0))
    }
}

impl Module {
    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetModuleContext(self.0))
    }

    /// The functions that have a body.
    pub fn functions(self) -> Vec<Function> {
        let first = Value::new(llvm!(LLVMGetFirstFunction(self.0)));
        let all = std::iter::successors(first, |at| Value::new(llvm!(LLVMGetNextFunction(at.0))));
        all.filter(|function| llvm!(LLVMIsDeclaration(function.0)) == 0).map(|function| Function(function.0)).collect()
    }

    /// flang gives all its modules one name. Its front end has the source as its last argument.
    pub fn source_file(self) -> String {
        let name = self.recorded_source();
        let is_flangs = name == "FIRModule" && std::env::args_os().nth(1).is_some_and(|first| first == "-fc1");
        is_flangs.then(|| std::env::args_os().next_back()).flatten().map_or(name, |last| last.to_string_lossy().into())
    }

    pub fn recorded_source(self) -> String {
        Text::fetch(|length| llvm!(LLVMGetSourceFileName(self.0, length)))
    }

    pub fn as_text(self) -> String {
        llvm!(shim::hedra_module_text(self.0)).copied()
    }

    pub fn triple(self) -> String {
        llvm!(CStr::from_ptr(LLVMGetTarget(self.0))).to_string_lossy().into_owned()
    }

    pub fn pointer_bits(self) -> u32 {
        8 * llvm!(LLVMPointerSize(LLVMGetModuleDataLayout(self.0)))
    }

    pub fn size_of(self, ty: Ty) -> u64 {
        assert!(ty.is_sized());
        llvm!(LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    /// Whether a store of this type leaves part of the type's place in memory as it was.
    pub fn has_padding(self, ty: Ty) -> bool {
        let bits = llvm!(LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(self.0), ty.0));
        ty.is_aggregate() || bits.div_ceil(8) < self.size_of(ty)
    }

    pub fn is_kernel_code(self) -> bool {
        llvm!(shim::hedra_is_kernel_code(self.0))
    }

    pub fn int(self, bits: u32) -> Ty {
        Ty(llvm!(LLVMIntTypeInContext(self.context(), bits)))
    }

    pub fn float(self, bits: u32) -> Ty {
        let context = self.context();
        Ty(if bits == 32 { llvm!(LLVMFloatTypeInContext(context)) } else { llvm!(LLVMDoubleTypeInContext(context)) })
    }

    pub fn pointer(self) -> Ty {
        Ty(llvm!(shim::hedra_pointer_type(self.context())))
    }

    pub fn void(self) -> Ty {
        Ty(llvm!(LLVMVoidTypeInContext(self.context())))
    }

    pub fn signature(self, result: Ty, parameters: &[Ty], variadic: bool) -> Ty {
        let list = parameters.as_ptr().cast_mut().cast();
        Ty(llvm!(LLVMFunctionType(result.0, list, parameters.len() as u32, variadic.into())))
    }

    /// Whether the name of a library's function is free to mean that.
    pub fn can_import(self, name: &str, signature: Ty) -> bool {
        llvm!(shim::hedra_can_import(self.0, Text::new(name), signature.0))
    }

    /// A library's function. If it is `weak`, a program that lacks it still links, and finds it null.
    pub fn import(self, name: &str, signature: Ty, weak: bool) -> Value {
        Value(llvm!(shim::hedra_import(self.0, Text::new(name), signature.0, weak)))
    }

    /// Replaces each call of a routine whose name has the prefix by its body in some bitcode. Returns whether it could.
    pub fn inline_runtime(self, prefix: &str, bitcode: &'static [u8]) -> bool {
        llvm!(shim::hedra_inline_runtime(self.0, Text::new(prefix), Text::of_bytes(bitcode)))
    }

    /// Adds all of some bitcode. Returns whether it could.
    pub fn link(self, bitcode: &'static [u8]) -> bool {
        llvm!(shim::hedra_link(self.0, Text::of_bytes(bitcode)))
    }

    pub fn find_variable(self, name: &str) -> Option<Value> {
        let name = c_string(name);
        Value::new(llvm!(LLVMGetNamedGlobal(self.0, name.as_ptr())))
    }

    pub fn find_function(self, name: &str) -> Option<Function> {
        let name = c_string(name);
        let function = llvm!(LLVMGetNamedFunction(self.0, name.as_ptr()));
        (!function.is_null()).then_some(Function(function))
    }

    pub fn can_assemble_x86(self) -> bool {
        llvm!(shim::hedra_can_assemble_x86(self.0))
    }

    /// A constant array of 32-bit integers.
    pub fn words(self, name: &str, words: &[i32]) -> Value {
        let mut words: Vec<LLVMValueRef> = words.iter().map(|word| self.int(32).constant((*word).into()).0).collect();
        self.constant(name, Value(llvm!(shim::hedra_array(self.int(32).0, words.as_mut_ptr(), words.len() as u64))))
    }

    /// Zeroed memory that starts at a line of the cache.
    pub fn zeros(self, name: &str, bytes: u64) -> Value {
        let variable = self.variable(name, self.int(8).array(bytes).zero());
        llvm!(LLVMSetAlignment(variable.0, 64));
        variable
    }

    /// Likewise, with one copy for all modules of an executable or a library.
    pub fn common_zeros(self, name: &str, bytes: u64) -> Value {
        self.find_variable(name).unwrap_or_else(|| {
            let variable = self.zeros(name, bytes);
            llvm!(LLVMSetLinkage(variable.0, LLVMLinkage::LLVMWeakODRLinkage));
            llvm!(LLVMSetVisibility(variable.0, LLVMVisibility::LLVMHiddenVisibility));
            variable
        })
    }

    /// A new function that only this module sees.
    pub fn define(self, name: &str, signature: Ty) -> Function {
        let name = c_string(name);
        let function = Function(llvm!(LLVMAddFunction(self.0, name.as_ptr(), signature.0)));
        llvm!(LLVMSetLinkage(function.0, LLVMLinkage::LLVMInternalLinkage));
        function
    }

    /// A new variable that only this module sees.
    pub fn variable(self, name: &str, initial: Value) -> Value {
        let (name, ty) = (c_string(name), initial.ty());
        let variable = llvm!(LLVMAddGlobal(self.0, ty.0, name.as_ptr()));
        llvm!(LLVMSetInitializer(variable, initial.0));
        llvm!(LLVMSetLinkage(variable, LLVMLinkage::LLVMInternalLinkage));
        Value(variable)
    }

    /// Likewise, with a copy for each thread.
    pub fn thread_variable(self, name: &str, initial: Value) -> Value {
        let variable = self.variable(name, initial);
        llvm!(LLVMSetThreadLocal(variable.0, 1));
        variable
    }

    /// Constant memory, aligned for any value.
    pub fn constant(self, name: &str, contents: Value) -> Value {
        let constant = self.variable(name, contents);
        llvm!(LLVMSetGlobalConstant(constant.0, 1));
        llvm!(LLVMSetAlignment(constant.0, 16));
        constant
    }

    /// A C string.
    pub fn text(self, text: &str) -> Value {
        self.constant("hedra.text", Value(llvm!(shim::hedra_string(self.context(), Text::new(text)))))
    }

    pub fn scopes(self, count: usize) -> Scopes {
        let mut scopes = vec![std::ptr::null_mut(); count];
        llvm!(shim::hedra_new_scopes(self.context(), scopes.as_mut_ptr(), count as u32));
        Scopes(scopes)
    }

    /// This goes past the compiler's own diagnostics, so that `-Werror` cannot make a failed build of it.
    pub fn warn(self, message: &str) {
        _ = writeln!(std::io::stderr(), "warning: {message}");
    }

    pub fn error(self, message: &str) {
        llvm!(shim::hedra_error(self.0, Text::new(message)));
    }
}

impl Value {
    /// Deletes a constant of `Module::constant`, whose uses go to another.
    pub fn replace_constant(self, other: Value) {
        assert!(self.is_constant_data() && other.is_constant_data());
        llvm!(LLVMReplaceAllUsesWith(self.0, other.0));
        llvm!(LLVMDeleteGlobal(self.0));
    }
}

impl Scopes {
    /// Says that an access touches this array and none of the others.
    pub fn tag(&self, access: Value, array: usize) {
        assert!(access.is_instruction() && array < self.0.len());
        llvm!(shim::hedra_set_array(access.0, self.0.as_ptr(), self.0.len() as u32, array as u32));
    }
}

impl Function {
    pub fn value(self) -> Value {
        Value(self.0)
    }

    pub fn name(self) -> String {
        self.value().name()
    }

    pub fn module(self) -> Module {
        Module(llvm!(LLVMGetGlobalParent(self.0)))
    }

    pub fn entry(self) -> Block {
        Block(llvm!(LLVMGetEntryBasicBlock(self.0)))
    }

    /// A function with the same body, which only this module sees.
    pub fn copy(self) -> Function {
        Function(llvm!(shim::hedra_copy_function(self.0)))
    }

    /// The same in each build in which it computes the same, given the same `salt`.
    pub fn fingerprint(self, salt: &str) -> u64 {
        llvm!(shim::hedra_fingerprint(self.0, Text::new(salt)))
    }

    pub fn block_count(self) -> usize {
        llvm!(LLVMCountBasicBlocks(self.0)) as usize
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..llvm!(LLVMCountParams(self.0))).map(|index| Value(llvm!(LLVMGetParam(self.0, index)))).collect()
    }

    /// Whether the body is only a copy for inlining, and no code is made from it.
    pub fn is_only_for_inlining(self) -> bool {
        llvm!(LLVMGetLinkage(self.0)) == LLVMLinkage::LLVMAvailableExternallyLinkage
    }

    pub fn add_block(self, name: &str) -> Block {
        let (name, context) = (c_string(name), self.module().context());
        Block(llvm!(LLVMAppendBasicBlockInContext(context, self.0, name.as_ptr())))
    }

    fn flag_kind(name: &str) -> u32 {
        llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
    }

    /// Whether the function has one of LLVM's own attributes, such as `optnone`.
    pub fn has_flag(self, name: &str) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, Self::flag_kind(name))).is_null()
    }

    pub fn add_flag(self, name: &str) {
        let context = self.module().context();
        let attribute = llvm!(LLVMCreateEnumAttribute(context, Self::flag_kind(name), 0));
        llvm!(LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute));
    }

    /// The value of a string attribute.
    pub fn setting(self, key: &str) -> Option<String> {
        let index = LLVMAttributeFunctionIndex;
        let attribute = llvm!(LLVMGetStringAttributeAtIndex(self.0, index, key.as_ptr().cast(), key.len() as u32));
        (!attribute.is_null()).then(|| {
            Text::fetch(|length| {
                let mut short = 0;
                let bytes = llvm!(LLVMGetStringAttributeValue(attribute, &mut short));
                *length = short as usize;
                bytes
            })
        })
    }

    pub fn set(self, key: &str, value: &str) {
        let (context, key_at, value_at) = (self.module().context(), key.as_ptr().cast(), value.as_ptr().cast());
        let attribute =
            llvm!(LLVMCreateStringAttribute(context, key_at, key.len() as u32, value_at, value.len() as u32));
        llvm!(LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute));
    }

    /// Whether the CPU that the function is compiled for has a feature, by LLVM's name for it.
    pub fn has_feature(self, feature: &str) -> bool {
        llvm!(shim::hedra_has_feature(self.0, Text::new(feature)))
    }

    /// The names of all attributes, LLVM's own and strings alike.
    pub fn attributes(self) -> Vec<String> {
        llvm!(shim::hedra_attribute_names(self.0)).copied().lines().map(String::from).collect()
    }

    pub fn copy_attribute(self, from: Function, name: &str) {
        llvm!(shim::hedra_copy_attribute(self.0, from.0, Text::new(name)));
    }

    /// Takes the parent's section, and a debug scope at one of its lines.
    pub fn place_beside(self, parent: Function, line: u32) {
        llvm!(shim::hedra_place_beside(self.0, parent.0, line));
    }

    /// The section that the source asks for.
    pub fn section(self) -> Option<String> {
        let name = llvm!(LLVMGetSection(self.0));
        let name = (!name.is_null()).then(|| llvm!(CStr::from_ptr(name)).to_string_lossy().into_owned());
        name.filter(|name| !name.is_empty())
    }

    /// LLVM's number for the calling convention.
    pub fn convention(self) -> u32 {
        llvm!(LLVMGetFunctionCallConv(self.0))
    }

    pub fn has_collector(self) -> bool {
        !llvm!(LLVMGetGC(self.0)).is_null()
    }

    /// Whether only this module can name it.
    pub fn is_local(self) -> bool {
        matches!(llvm!(LLVMGetLinkage(self.0)), LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage)
    }

    /// Whether the body is in this module, and no other can take its place.
    pub fn is_defined_here(self) -> bool {
        use LLVMLinkage::*;
        let is_replaceable = matches!(llvm!(LLVMGetLinkage(self.0)), LLVMWeakAnyLinkage | LLVMLinkOnceAnyLinkage);
        llvm!(LLVMIsDeclaration(self.0)) == 0 && !is_replaceable
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        let present = |block: LLVMBasicBlockRef| (!block.is_null()).then_some(Block(block));
        let first = present(llvm!(LLVMGetFirstBasicBlock(self.0)));
        std::iter::successors(first, move |at| present(llvm!(LLVMGetNextBasicBlock(at.0))))
            .flat_map(Block::instructions)
    }

    /// Leaves no floating-point result open. Returns whether there were any.
    pub fn make_strict(self, fence: bool) -> bool {
        llvm!(shim::hedra_make_strict(self.0, fence))
    }

    pub fn round_products(self) {
        llvm!(shim::hedra_round_products(self.0));
    }

    pub fn set_convention(self, number: u32) {
        llvm!(LLVMSetFunctionCallConv(self.0, number));
    }

    pub fn signature(self) -> Ty {
        Ty(llvm!(LLVMGlobalGetValueType(self.0)))
    }

    pub fn forget_inferences(self) {
        llvm!(shim::hedra_forget_inferences(self.0));
    }

    pub fn run_at_start(self) {
        llvm!(shim::hedra_run_at_start(self.0));
    }

    pub fn run_at_exit(self) {
        llvm!(shim::hedra_run_at_exit(self.0));
    }

    /// Whether the function is well formed. If it is not, LLVM says why on standard error.
    pub fn verify(self) -> bool {
        llvm!(LLVMVerifyFunction(self.0, LLVMVerifierFailureAction::LLVMPrintMessageAction)) == 0
    }

    /// Whether it is declared here, and comes from one of the system's libraries.
    pub fn is_of_system(self) -> bool {
        !self.is_defined_here() && llvm!(shim::hedra_is_of_system(Text::new(&self.name())))
    }

    /// Deletes a function that the program's own code does not use.
    pub fn erase(self) {
        let nothing = self.value().ty().poison();
        llvm!(LLVMReplaceAllUsesWith(self.0, nothing.0));
        llvm!(LLVMDeleteFunction(self.0));
    }
}
