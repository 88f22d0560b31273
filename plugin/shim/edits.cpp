// Changes to the IR that LLVM's C API cannot make.
#include "shim.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

extern "C" {

// Whether a vector form of this call still takes that operand as a scalar.
bool hedra_operand_stays_scalar(LLVMValueRef value, unsigned index) {
  auto *call = dyn_cast<IntrinsicInst>(unwrap(value));
#if LLVM_VERSION_MAJOR >= 20
  return call && isVectorIntrinsicWithScalarOpAtArg(call->getIntrinsicID(), index, nullptr);
#else
  return call && isVectorIntrinsicWithScalarOpAtArg(call->getIntrinsicID(), index);
#endif
}

// Repeats an operation on other operands, with the result type given. Fast-math flags stay. Promises about
// operand values go, since lanes that are switched off and reordered sums need not keep them.
LLVMValueRef hedra_repeat(LLVMBuilderRef at, LLVMValueRef value, LLVMTypeRef type, LLVMValueRef *operands,
                          unsigned count) {
  IRBuilder<> &builder = *unwrap(at);
  auto *original = unwrap<Instruction>(value);
  ArrayRef<Value *> values(unwrap(operands), count);
  auto *call = dyn_cast<CallInst>(original);
  if (call && unwrap(type) != original->getType()) {
    Value *wide = builder.CreateIntrinsic(unwrap(type), call->getIntrinsicID(), values);
    if (auto *made = dyn_cast<Instruction>(wide); made && isa<FPMathOperator>(made)) made->copyFastMathFlags(original);
    return wrap(wide);
  }
  // The back end turns a scalar choice into a branch where a loop waits for it, and data makes that hard to predict.
  MDNode *unpredictable = MDNode::get(builder.getContext(), {});
  if (auto *extreme = dyn_cast<MinMaxIntrinsic>(original)) {
    Value *chosen = builder.CreateSelect(builder.CreateICmp(extreme->getPredicate(), values[0], values[1]), values[0], values[1]);
    if (auto *made = dyn_cast<SelectInst>(chosen)) made->setMetadata(LLVMContext::MD_unpredictable, unpredictable);
    return wrap(chosen);
  }
  Instruction *copy = original->clone();
  copy->mutateType(unwrap(type));
  for (unsigned index = 0; index < count; index++) copy->setOperand(index, values[index]);
  copy->dropUBImplyingAttrsAndMetadata();
  if (!isa<FPMathOperator>(copy)) copy->dropPoisonGeneratingFlags();
  if (call) cast<CallInst>(copy)->setTailCall(false);
  if (isa<SelectInst>(copy) && unwrap(type)->isIntegerTy()) copy->setMetadata(LLVMContext::MD_unpredictable, unpredictable);
  copy->setDebugLoc({});
  return wrap(builder.Insert(copy));
}

LLVMValueRef hedra_masked_load(LLVMBuilderRef at, LLVMTypeRef type, LLVMValueRef pointer, unsigned alignment,
                               LLVMValueRef mask) {
  return wrap(unwrap(at)->CreateMaskedLoad(unwrap(type), unwrap(pointer), Align(alignment), unwrap(mask),
                                           Constant::getNullValue(unwrap(type))));
}

void hedra_masked_store(LLVMBuilderRef at, LLVMValueRef value, LLVMValueRef pointer, unsigned alignment,
                        LLVMValueRef mask) {
  unwrap(at)->CreateMaskedStore(unwrap(value), unwrap(pointer), Align(alignment), unwrap(mask));
}

LLVMValueRef hedra_assembly(LLVMTypeRef signature, Text text, Text constraints, bool hasEffects) {
  return wrap(InlineAsm::get(unwrap<FunctionType>(signature), text, constraints, hasEffects));
}

// The C API has these only since LLVM 15 to 19. A reference to it from Rust cannot be weak, and would keep the plugin
// from loading far enough into an older LLVM to say what is wrong.
LLVMTypeRef hedra_pointer_type(LLVMContextRef context) { return LLVMPointerTypeInContext(context, 0); }
LLVMTypeRef hedra_array_type(LLVMTypeRef element, uint64_t count) { return LLVMArrayType2(element, count); }
LLVMValueRef hedra_array(LLVMTypeRef element, LLVMValueRef *values, uint64_t count) {
  return LLVMConstArray2(element, values, count);
}
LLVMValueRef hedra_string(LLVMContextRef context, Text text) {
  return LLVMConstStringInContext2(context, text.bytes, text.length, false);
}
bool hedra_has_non_negative_flag(LLVMValueRef extension) { return LLVMGetNNeg(extension); }
bool hedra_has_exact_flag(LLVMValueRef division) { return LLVMGetExact(division); }

bool hedra_has_no_signed_wrap(LLVMValueRef sum) { return LLVMGetNSW(sum); }

bool hedra_can_inline(LLVMValueRef value) {
  auto *call = dyn_cast<CallInst>(unwrap(value));
  Function *callee = call ? call->getCalledFunction() : nullptr;
  if (!callee || callee->isDeclaration() || callee->isInterposable() || callee->isVarArg()) return false;
  Function *caller = call->getFunction();
  auto isSame = [&](StringRef key) { return caller->getFnAttribute(key) == callee->getFnAttribute(key); };
  return callee != caller && call->getCallingConv() == callee->getCallingConv() && isSame("target-cpu") &&
         isSame("target-features") && AttributeFuncs::areInlineCompatible(*caller, *callee) &&
         isInlineViable(*callee).isSuccess();
}

bool hedra_inline(LLVMValueRef call) {
  InlineFunctionInfo info;
  return InlineFunction(*unwrap<CallInst>(call), info, /*MergeAttributes=*/true).isSuccess();
}

LLVMValueRef hedra_copy_function(LLVMValueRef function) {
  ValueToValueMapTy values;
  Function *copy = CloneFunction(unwrap<Function>(function), values);
  copy->setLinkage(GlobalValue::InternalLinkage);
  return wrap(copy);
}

void hedra_mark_pure(LLVMValueRef value) {
  auto *call = unwrap<CallInst>(value);
  call->setDoesNotAccessMemory();
  for (auto kind : {Attribute::NoUnwind, Attribute::WillReturn, Attribute::NoSync}) call->addFnAttr(kind);
}

// Makes what is built next belong to a source line of the function that it is built in.
void hedra_set_line(LLVMBuilderRef at, unsigned line) {
  DISubprogram *scope = unwrap(at)->GetInsertBlock()->getParent()->getSubprogram();
  unwrap(at)->SetCurrentDebugLocation(scope ? DILocation::get(scope->getContext(), line, 0, scope) : nullptr);
}

// Puts a new block on the edges from some predecessors to a block.
LLVMBasicBlockRef hedra_split_edges(LLVMBasicBlockRef block, LLVMBasicBlockRef *predecessors, unsigned count) {
  ArrayRef<BasicBlock *> from(reinterpret_cast<BasicBlock **>(predecessors), count);
  return wrap(SplitBlockPredecessors(unwrap(block), from, ".hedra"));
}

// Mends the uses of a value that now has a second definition, at the end of another block.
void hedra_add_definition(LLVMValueRef value, LLVMBasicBlockRef block, LLVMValueRef second) {
  auto *original = unwrap<Instruction>(value);
  SSAUpdater updater;
  updater.Initialize(original->getType(), original->getName());
  updater.AddAvailableValue(original->getParent(), original);
  updater.AddAvailableValue(unwrap(block), unwrap(second));
  SmallVector<Use *> uses;
  for (Use &use : original->uses()) {
    auto *user = cast<Instruction>(use.getUser());
    if (isa<PHINode>(user) || user->getParent() != original->getParent()) uses.push_back(&use);
  }
  for (Use *use : uses) updater.RewriteUse(*use);
}

// Has a twin of the innermost loop around a block run in its place unless a condition holds. Nothing is copied if the
// condition may change from trip to trip.
void hedra_run_twin_unless(LLVMBasicBlockRef inside, LLVMValueRef condition) {
  Function *function = unwrap(inside)->getParent();
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  Loop *loop = loops.getLoopFor(unwrap(inside));
  BasicBlock *before = loop ? loop->getLoopPreheader() : nullptr;
  bool hasHoisted = false;
  if (!before || !loop->isSafeToClone() || !loop->makeLoopInvariant(unwrap(condition), hasHoisted)) return;
  ValueToValueMapTy twinOf;
  SmallVector<BasicBlock *> twins;
  for (BasicBlock *block : loop->blocks()) twinOf[block] = twins.emplace_back(CloneBasicBlock(block, twinOf, ".twin", function));
  remapInstructionsInBlocks(twins, twinOf);
  for (BasicBlock *block : loop->blocks())
    for (BasicBlock *after : successors(block))
      if (!loop->contains(after))
        for (PHINode &phi : after->phis()) phi.addIncoming(phi.getIncomingValueForBlock(block), cast<BasicBlock>(twinOf[block]));
  before->getTerminator()->eraseFromParent();
  IRBuilder<> builder(before);
  // The condition may be poison where the loop would not have reached it.
  builder.CreateCondBr(builder.CreateFreeze(unwrap(condition)), loop->getHeader(), twins[0]);
  auto isLater = [&](User *user) { return !loop->contains(cast<Instruction>(user)); };
  SmallVector<Instruction *> results;
  for (BasicBlock *block : loop->blocks())
    for (Instruction &own : *block)
      if (any_of(own.users(), isLater)) results.push_back(&own);
  for (Instruction *own : results) hedra_add_definition(wrap(own), wrap(cast<BasicBlock>(twinOf[own->getParent()])), wrap(cast<Instruction>(twinOf[own])));
}

// A function that gains calls to the allocator or to OpenMP loses what LLVM inferred from their absence, and so do
// its callers.
void hedra_forget_inferences(LLVMValueRef value) {
  AttributeMask inferred, perArgument;
  for (auto kind : {Attribute::Memory, Attribute::NoFree, Attribute::NoSync, Attribute::NoCallback})
    inferred.addAttribute(kind);
#if LLVM_VERSION_MAJOR >= 21
  perArgument.addAttribute(Attribute::Captures);
#else
  perArgument.addAttribute(Attribute::NoCapture);
#endif
  SetVector<Function *> affected;
  affected.insert(unwrap<Function>(value));
  for (size_t next = 0; next < affected.size(); next++) {
    Function *function = affected[next];
    function->removeFnAttrs(inferred);
    for (Argument &argument : function->args()) argument.removeAttrs(perArgument);
    for (User *user : function->users())
      if (auto *call = dyn_cast<CallBase>(user)) {
        call->removeFnAttrs(inferred);
        affected.insert(call->getFunction());
      }
  }
}

// Tells LLVM's own loop passes what is left for them: `vectorize` and `unroll` allow them.
void hedra_mark_loop(LLVMValueRef branch, bool vectorize, bool unroll) {
  LLVMContext &context = unwrap(branch)->getContext();
  SmallVector<Metadata *> hints{nullptr};
  auto *one = ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), 1));
  if (!vectorize) hints.push_back(MDNode::get(context, {MDString::get(context, "llvm.loop.isvectorized"), one}));
  if (!unroll) hints.push_back(MDNode::get(context, MDString::get(context, "llvm.loop.unroll.disable")));
  hints.push_back(MDNode::get(context, MDString::get(context, "llvm.loop.mustprogress")));
  MDNode *node = MDNode::getDistinct(context, hints);
  node->replaceOperandWith(0, node);
  unwrap<Instruction>(branch)->setMetadata(LLVMContext::MD_loop, node);
}

void hedra_add_loop_hint(LLVMValueRef branch, Text hint) {
  auto *instruction = unwrap<Instruction>(branch);
  LLVMContext &context = instruction->getContext();
  SmallVector<Metadata *> hints{nullptr};
  if (MDNode *old = instruction->getMetadata(LLVMContext::MD_loop)) hints.append(old->op_begin() + 1, old->op_end());
  hints.push_back(MDNode::get(context, MDString::get(context, StringRef(hint))));
  MDNode *node = MDNode::getDistinct(context, hints);
  node->replaceOperandWith(0, node);
  instruction->setMetadata(LLVMContext::MD_loop, node);
}

// Drops all fast-math flags. With `fence`, also keeps the back end from fusing products into sums.
bool hedra_make_strict(LLVMValueRef value, bool fence) {
  auto *function = unwrap<Function>(value);
  bool was_loose = false;
  for (auto key : {"unsafe-fp-math", "no-signed-zeros-fp-math", "no-nans-fp-math", "no-infs-fp-math"})
    function->removeFnAttr(key);
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    if (!isa<FPMathOperator>(instruction)) continue;
    was_loose |= instruction.getFastMathFlags().any();
    instruction.copyFastMathFlags(FastMathFlags());
    if (!fence || instruction.getOpcode() != Instruction::FMul) continue;
    Value *fenced = IRBuilder<>(instruction.getNextNode()).CreateArithmeticFence(&instruction, instruction.getType());
    instruction.replaceUsesWithIf(fenced, [&](Use &use) { return use.getUser() != fenced; });
  }
  return was_loose;
}

// Rounds each product before it is added, as a CPU without a fused multiply-add does.
void hedra_round_products(LLVMValueRef value) {
  for (Instruction &instruction : make_early_inc_range(instructions(unwrap<Function>(value)))) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    bool isFused = call && call->getIntrinsicID() == Intrinsic::fmuladd;
    if (!isFused && instruction.getOpcode() != Instruction::FMul) continue;
    IRBuilder<> builder(&instruction);
    builder.setFastMathFlags(instruction.getFastMathFlags());
    Value *product = builder.CreateFMul(instruction.getOperand(0), instruction.getOperand(1));
    product = builder.CreateArithmeticFence(product, product->getType());
    instruction.replaceAllUsesWith(isFused ? builder.CreateFAdd(product, instruction.getOperand(2)) : product);
    instruction.eraseFromParent();
  }
}

// The text lasts until the thread's next call.
Text hedra_module_text(LLVMModuleRef module) {
  static thread_local std::string text;
  text.clear();
  raw_string_ostream stream(text);
  unwrap(module)->print(stream, nullptr);
  return textOf(text);
}

void hedra_weigh_branch(LLVMValueRef branch, unsigned taken, unsigned other) {
  auto *instruction = unwrap<Instruction>(branch);
  instruction->setMetadata(LLVMContext::MD_prof, MDBuilder(instruction->getContext()).createBranchWeights(taken, other));
}

// Says that an access touches array `own` out of `count`, and that no two of those overlap.
void hedra_set_array(LLVMValueRef access, LLVMMetadataRef *scopes, unsigned count, unsigned own) {
  auto *instruction = unwrap<Instruction>(access);
  SmallVector<Metadata *> others;
  for (unsigned index = 0; index < count; index++)
    if (index != own) others.push_back(unwrap(scopes[index]));
  instruction->setMetadata(LLVMContext::MD_alias_scope, MDNode::get(instruction->getContext(), unwrap(scopes[own])));
  instruction->setMetadata(LLVMContext::MD_noalias, MDNode::get(instruction->getContext(), others));
}

void hedra_new_scopes(LLVMContextRef context, LLVMMetadataRef *scopes, unsigned count) {
  MDBuilder builder(*unwrap(context));
  MDNode *domain = builder.createAnonymousAliasScopeDomain("hedra");
  for (unsigned index = 0; index < count; index++) scopes[index] = wrap(builder.createAnonymousAliasScope(domain));
}

// Drops what LLVM has cached about a function, before it is deleted or after it has changed.
void hedra_forget_analyses(Host *host, LLVMValueRef function) {
  host->analyses.clear(*unwrap<Function>(function), unwrap(function)->getName());
}
}
