//! The functions of the C++ shim. Each is documented where it is defined.

use llvm_sys::prelude::*;
use std::ffi::c_void;

/// A string that stays owned by the side that made it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    bytes: *const u8,
    length: usize,
}

impl Text {
    pub fn new(text: &str) -> Text {
        Text::of_bytes(text.as_bytes())
    }

    pub fn of_bytes(bytes: &[u8]) -> Text {
        Text { bytes: bytes.as_ptr(), length: bytes.len() }
    }

    /// Copies a string that an LLVM call returns along with its length.
    pub fn fetch(call: impl FnOnce(&mut usize) -> *const std::ffi::c_char) -> String {
        let mut length = 0;
        let bytes = call(&mut length).cast();
        Text { bytes, length }.copied()
    }

    pub fn copied(self) -> String {
        if self.bytes.is_null() || self.length == 0 {
            return String::new();
        }
        // SAFETY: both sides make a `Text` only from a live string and its length.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.bytes, self.length) }).into_owned()
    }
}

pub type HostRef = *mut c_void;
type Value = LLVMValueRef;
type Block = LLVMBasicBlockRef;

unsafe extern "C" {
    pub fn hedra_plugin_info(info: *mut c_void);
    pub fn hedra_remark(function: Value, at: LLVMMetadataRef, kind: i32, name: Text, message: Text);
    pub fn hedra_wants_remarks(module: LLVMModuleRef) -> bool;
    pub fn hedra_error(module: LLVMModuleRef, message: Text);
    pub fn hedra_inline_runtime(module: LLVMModuleRef, prefix: Text, bitcode: Text) -> bool;
    pub fn hedra_link(module: LLVMModuleRef, bitcode: Text) -> bool;
    pub fn hedra_fingerprint(function: Value, salt: Text) -> u64;
    pub fn hedra_run_passes(host: HostRef, function: Value, pipeline: Text) -> bool;

    pub fn hedra_gep_offsets(
        module: LLVMModuleRef,
        gep: Value,
        constant: *mut i64,
        values: *mut Value,
        scales: *mut i64,
        room: i32,
    ) -> i32;
    pub fn hedra_signed_range(module: LLVMModuleRef, value: Value, low: *mut i64, high: *mut i64);
    pub fn hedra_never_alias(host: HostRef, first: Value, first_base: Value, second: Value, second_base: Value)
    -> bool;
    pub fn hedra_precedes_full_lto(host: HostRef) -> bool;
    pub fn hedra_is_cold(host: HostRef, header: Block) -> bool;
    pub fn hedra_load_cannot_trap(load: Value) -> bool;
    pub fn hedra_underlying_object(pointer: Value) -> Value;
    pub fn hedra_call_facts(host: HostRef, call: Value) -> u32;
    pub fn hedra_vector_variant(host: HostRef, call: Value, lanes: u32) -> Text;
    pub fn hedra_has_feature(function: Value, feature: Text) -> bool;
    pub fn hedra_source_name(value: Value) -> Text;
    pub fn hedra_member_name(holder: Value, offset: i64) -> Text;
    pub fn hedra_file(instruction: Value) -> Text;
    pub fn hedra_location(instruction: Value) -> LLVMMetadataRef;
    pub fn hedra_line(location: LLVMMetadataRef) -> u32;
    pub fn hedra_routine_name(location: LLVMMetadataRef) -> Text;
    pub fn hedra_type_name(access: Value) -> Text;
    pub fn hedra_loop_hint(branch: Value, prefix: Text) -> Text;
    pub fn hedra_case_value(switch: Value, case: u32) -> Value;
    pub fn hedra_depends_on_thread(constant: Value) -> bool;
    pub fn hedra_is_disjoint_or(value: Value) -> bool;
    pub fn hedra_has_open_result(value: Value) -> bool;
    pub fn hedra_can_assemble_x86(module: LLVMModuleRef) -> bool;
    pub fn hedra_is_same_operation(first: LLVMValueRef, second: LLVMValueRef) -> bool;
    pub fn hedra_is_of_system(name: Text) -> bool;
    pub fn hedra_may_approximate(value: Value) -> bool;
    pub fn hedra_may_reassociate(value: Value) -> bool;

    pub fn hedra_operand_stays_scalar(call: Value, index: u32) -> bool;
    pub fn hedra_repeat(at: LLVMBuilderRef, value: Value, ty: LLVMTypeRef, operands: *const Value, count: u32)
    -> Value;
    pub fn hedra_masked_load(at: LLVMBuilderRef, ty: LLVMTypeRef, pointer: Value, alignment: u32, mask: Value)
    -> Value;
    pub fn hedra_assembly(signature: LLVMTypeRef, text: Text, constraints: Text, has_effects: bool) -> Value;
    pub fn hedra_pointer_type(context: LLVMContextRef) -> LLVMTypeRef;
    pub fn hedra_array_type(element: LLVMTypeRef, count: u64) -> LLVMTypeRef;
    pub fn hedra_array(element: LLVMTypeRef, values: *mut Value, count: u64) -> Value;
    pub fn hedra_string(context: LLVMContextRef, text: Text) -> Value;
    pub fn hedra_has_non_negative_flag(extension: Value) -> bool;
    pub fn hedra_has_exact_flag(division: Value) -> bool;
    pub fn hedra_has_no_signed_wrap(sum: Value) -> bool;
    pub fn hedra_can_inline(call: Value) -> bool;
    pub fn hedra_inline(call: Value) -> bool;
    pub fn hedra_copy_function(function: Value) -> Value;
    pub fn hedra_mark_pure(call: LLVMValueRef);
    pub fn hedra_masked_store(at: LLVMBuilderRef, value: Value, pointer: Value, alignment: u32, mask: Value);
    pub fn hedra_set_line(at: LLVMBuilderRef, line: u32);
    pub fn hedra_split_edges(block: Block, predecessors: *const Block, count: u32) -> Block;
    pub fn hedra_add_definition(value: Value, block: Block, second: Value);
    pub fn hedra_run_twin_unless(inside: Block, condition: Value);
    pub fn hedra_forget_inferences(function: Value);
    pub fn hedra_mark_loop(branch: Value, vectorize: bool, unroll: bool);
    pub fn hedra_add_loop_hint(branch: Value, hint: Text);
    pub fn hedra_make_strict(function: Value, fence: bool) -> bool;
    pub fn hedra_round_products(function: Value);
    pub fn hedra_module_text(module: LLVMModuleRef) -> Text;
    pub fn hedra_weigh_branch(branch: Value, taken: u32, other: u32);
    pub fn hedra_set_array(access: Value, scopes: *const LLVMMetadataRef, count: u32, own: u32);
    pub fn hedra_new_scopes(context: LLVMContextRef, scopes: *mut LLVMMetadataRef, count: u32);
    pub fn hedra_forget_analyses(host: HostRef, function: Value);

    pub fn hedra_attribute_names(function: Value) -> Text;
    pub fn hedra_copy_attribute(function: Value, from: Value, name: Text);
    pub fn hedra_place_beside(function: Value, parent: Value, line: u32);
    pub fn hedra_is_in_funclet(block: Block) -> bool;
    pub fn hedra_is_kernel_code(module: LLVMModuleRef) -> bool;
    pub fn hedra_can_import(module: LLVMModuleRef, name: Text, signature: LLVMTypeRef) -> bool;
    pub fn hedra_import(module: LLVMModuleRef, name: Text, signature: LLVMTypeRef, weak: bool) -> Value;
    pub fn hedra_set_machine_code(function: Value, bytes: Text);
    pub fn hedra_run_at_start(function: Value);
    pub fn hedra_run_at_exit(function: Value);

    pub fn hedra_device_module(host: LLVMModuleRef, architecture: Text, features: Text) -> LLVMModuleRef;
    pub fn hedra_shared_memory(module: LLVMModuleRef, bytes: u64) -> Value;
    pub fn hedra_mark_read_only(argument: Value);
    pub fn hedra_ptx(module: LLVMModuleRef, architecture: Text, features: Text, pipeline: Text, fuses: bool) -> Text;
}
