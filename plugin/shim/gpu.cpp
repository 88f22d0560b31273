// Modules of kernels, and their PTX, from LLVM's own back end for NVIDIA's GPUs.
#include "shim.h"
#include "llvm-c/Target.h"
#include "llvm-c/TargetMachine.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Verifier.h"

using namespace llvm;

static const char *const TRIPLE = "nvptx64-nvidia-cuda";
static const unsigned SHARED_SPACE = 3;

using Machine = std::unique_ptr<LLVMOpaqueTargetMachine, void (*)(LLVMTargetMachineRef)>;

static Machine machineFor(Text architecture, Text features) {
  LLVMTargetRef target;
  if (LLVMGetTargetFromTriple(TRIPLE, &target, nullptr) || !LLVMTargetHasTargetMachine(target))
    return {nullptr, LLVMDisposeTargetMachine};
  return {LLVMCreateTargetMachine(target, TRIPLE, StringRef(architecture).str().c_str(), StringRef(features).str().c_str(),
                                  LLVMCodeGenLevelDefault, LLVMRelocDefault, LLVMCodeModelDefault),
          LLVMDisposeTargetMachine};
}

// The factors and the addend of an operation that a CPU with a fused multiply-add would fuse.
static SmallVector<Value *> fusible(Instruction &instruction) {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  if (call && call->getIntrinsicID() == Intrinsic::fmuladd) return SmallVector<Value *>(call->args());
  bool subtracts = instruction.getOpcode() == Instruction::FSub;
  if ((!subtracts && instruction.getOpcode() != Instruction::FAdd) || !instruction.hasAllowContract()) return {};
  for (unsigned at : {0, 1}) {
    auto *product = dyn_cast<Instruction>(instruction.getOperand(at));
    if (!product || product->getOpcode() != Instruction::FMul || !product->hasAllowContract()) continue;
    SmallVector<Value *> parts{product->getOperand(0), product->getOperand(1), instruction.getOperand(1 - at)};
    Value *&negated = parts[at ? 0 : 2];
    if (subtracts) negated = IRBuilder<>(&instruction).CreateFNeg(negated);
    return parts;
  }
  return {};
}

// Leaves no result open: each multiply-add is either fused or rounded twice, and no flag is left.
static void makeExact(Function &kernel, bool fuses) {
  for (Instruction &instruction : make_early_inc_range(instructions(kernel))) {
    IRBuilder<> builder(&instruction);
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    SmallVector<Value *> parts = fuses || call ? fusible(instruction) : SmallVector<Value *>();
    if (parts.empty()) continue;
    instruction.replaceAllUsesWith(fuses ? builder.CreateIntrinsic(instruction.getType(), Intrinsic::fma, parts)
                                         : builder.CreateFAdd(builder.CreateFMul(parts[0], parts[1]), parts[2]));
    instruction.eraseFromParent();
  }
  for (Instruction &instruction : make_early_inc_range(instructions(kernel))) {
    if (isa<FPMathOperator>(instruction)) instruction.copyFastMathFlags(FastMathFlags());
    instruction.setMetadata(LLVMContext::MD_fpmath, nullptr);
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    if (call && call->getIntrinsicID() == Intrinsic::arithmetic_fence) {
      call->replaceAllUsesWith(call->getArgOperand(0));
      call->eraseFromParent();
    } else if (call) {
      // A copy of the host's operation still calls the host module's declaration.
      Function *callee = call->getCalledFunction();
      call->setCalledFunction(kernel.getParent()->getOrInsertFunction(callee->getName(), callee->getFunctionType()));
    }
  }
}

// The back end would make `min` of `x < 0 ? x : 0`, which gives -0 for -0. It leaves a choice between integers alone.
static void chooseAmongBits(Function &kernel) {
  for (Instruction &instruction : make_early_inc_range(instructions(kernel))) {
    auto *choice = dyn_cast<SelectInst>(&instruction);
    if (!choice || !choice->getType()->isFloatingPointTy()) continue;
    IRBuilder<> builder(choice);
    auto bitsOf = [&](Value *real) { return builder.CreateBitCast(real, builder.getIntNTy(real->getType()->getScalarSizeInBits())); };
    Value *first = bitsOf(choice->getTrueValue()), *second = bitsOf(choice->getFalseValue());
    choice->replaceAllUsesWith(builder.CreateBitCast(builder.CreateSelect(choice->getCondition(), first, second), choice->getType()));
    choice->eraseFromParent();
  }
}

extern "C" {

// An empty module for kernels, in the context of another. It is null if this LLVM has no such back end.
LLVMModuleRef hedra_device_module(LLVMModuleRef host, Text architecture, Text features) {
  Machine machine = machineFor(architecture, features);
  if (!machine) return nullptr;
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("kernels", LLVMGetModuleContext(host));
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine.get());
  LLVMSetTarget(module, TRIPLE);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  return module;
}

// A pointer to memory that each block has for itself.
LLVMValueRef hedra_shared_memory(LLVMModuleRef reference, uint64_t bytes) {
  Module &module = *unwrap(reference);
  Type *type = ArrayType::get(Type::getInt8Ty(module.getContext()), bytes);
  auto *memory = new GlobalVariable(module, type, false, GlobalValue::InternalLinkage, UndefValue::get(type),
                                    "shared" + Twine(module.global_size()), nullptr, GlobalValue::NotThreadLocal, SHARED_SPACE);
  memory->setAlignment(Align(16));
  return wrap(ConstantExpr::getAddrSpaceCast(memory, PointerType::get(module.getContext(), 0)));
}

// Says that nothing writes what a kernel's argument points to.
void hedra_mark_read_only(LLVMValueRef argument) {
  for (auto kind : {Attribute::NoAlias, Attribute::ReadOnly}) unwrap<Argument>(argument)->addAttr(kind);
}

// The text is empty if the module is not well formed, and lasts until the thread's next call.
Text hedra_ptx(LLVMModuleRef module, Text architecture, Text features, Text pipeline, bool fuses) {
  static thread_local std::string text;
  text.clear();
  for (Function &kernel : make_early_inc_range(*unwrap(module))) makeExact(kernel, fuses);
  if (verifyModule(*unwrap(module), &errs())) return textOf(text);
  Machine machine = machineFor(architecture, features);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, StringRef(pipeline).str().c_str(), machine.get(), options);
  LLVMDisposePassBuilderOptions(options);
  if (error) return LLVMConsumeError(error), textOf(text);
  for (Function &kernel : *unwrap(module)) chooseAmongBits(kernel);
  char *message = nullptr;
  LLVMMemoryBufferRef buffer;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module, LLVMAssemblyFile, &message, &buffer))
    return LLVMDisposeMessage(message), textOf(text);
  text.assign(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  return textOf(text);
}
}
