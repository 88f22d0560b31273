#include "late.h"
#include "shim.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

// Computes a value anew before an instruction, as far as it is plain arithmetic from one block.
static Value *repeated(Value *value, BasicBlock *from, Instruction *before, unsigned depth = 0) {
  auto *own = dyn_cast<Instruction>(value);
  if (!own || own->getParent() != from || depth > 8 || !isa<BinaryOperator, CastInst, ICmpInst, MinMaxIntrinsic, FreezeInst>(own))
    return value;
  Instruction *copy = own->clone();
  copy->insertInto(before->getParent(), before->getIterator());
  for (Use &operand : copy->operands()) operand = repeated(operand, from, copy, depth + 1);
  return copy;
}

static void callOnlyIf(CallInst *call, unsigned argument) {
  LLVMContext &context = call->getContext();
  BasicBlock *before = call->getParent(), *earlier = before->getSinglePredecessor();
  Value *given = call->getArgOperand(argument);
  if (isa<Constant>(given) || !given->getType()->isIntegerTy(1)) return;
  // A second test must not cost the calls that fail the first anything.
  Value *condition = &before->front() == call ? repeated(given, earlier, call) : given;
  call->setArgOperand(argument, ConstantInt::getTrue(context));
  if (condition != given) RecursivelyDeleteTriviallyDeadInstructions(given);
  MDNode *rarely = MDBuilder(context).createBranchWeights(1, 1000);
  // Mostly a branch on the result is all that follows, and the way for `false` can be taken at once.
  auto *branch = dyn_cast<BranchInst>(call->getNextNode());
  if (branch && call->hasOneUse() && call->user_back() == branch && branch->getSuccessor(0) != branch->getSuccessor(1)) {
    BasicBlock *calling = before->splitBasicBlock(call), *original = branch->getSuccessor(1);
    for (PHINode &phi : original->phis()) phi.addIncoming(phi.getIncomingValueForBlock(calling), before);
    before->getTerminator()->eraseFromParent();
    return BranchInst::Create(calling, original, condition, before)->setMetadata(LLVMContext::MD_prof, rarely);
  }
  Instruction *end = SplitBlockAndInsertIfThen(condition, call->getIterator(), false, rarely);
  BasicBlock *after = call->getParent();
  call->moveBefore(*end->getParent(), end->getIterator());
  if (call->use_empty()) return;
  PHINode *result = PHINode::Create(call->getType(), 2, "", after->begin());
  call->replaceAllUsesWith(result);
  result->addIncoming(call, call->getParent());
  result->addIncoming(Constant::getNullValue(call->getType()), before);
}

// With a frozen counter, LLVM sees no strides, and its strength reduction ends at once.
static void hideCounters(Function &function) {
  for (BasicBlock &block : function)
    for (PHINode &phi : block.phis()) {
      auto isStep = [&](Value *value) {
        auto *sum = dyn_cast<BinaryOperator>(value);
        return sum && sum->getOpcode() == Instruction::Add && is_contained(sum->operands(), &phi);
      };
      if (!phi.getType()->isIntegerTy(64) || none_of(phi.incoming_values(), isStep)) continue;
      auto *frozen = new FreezeInst(&phi, "", block.getFirstInsertionPt());
      phi.replaceUsesWithIf(frozen, [&](Use &use) { return use.getUser() != frozen; });
    }
}

// The test before the original loops moves them, and a short loop that comes to straddle two lines of the cache can
// take half as long again. Aligned, none is worse off than it was.
static void alignOriginals(Function &function) {
  const long LINE = 64, MOST_IN_HALF_A_LINE = 9, MOST_IN_A_LINE = 14;
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  SmallPtrSet<Loop *, 8> originals;
  for (Loop *loop : loops.getLoopsInPreorder()) {
    if (!findOptionMDForLoop(loop, "hedra.replaced") && !originals.contains(loop->getParentLoop())) continue;
    originals.insert(loop);
    auto takesRoom = [](Instruction &own) { return !isa<PHINode, GetElementPtrInst, CastInst>(own); };
    long size = loop->getNumBlocks() == 1 ? count_if(*loop->getHeader(), takesRoom) : MOST_IN_A_LINE;
    // A long loop gains less than the padding before it costs.
    if (size > MOST_IN_A_LINE || findOptionMDForLoop(loop, "llvm.loop.align")) continue;
    addStringMetadataToLoop(loop, "llvm.loop.align", size <= MOST_IN_HALF_A_LINE ? LINE / 2 : LINE);
  }
}

static bool releaseDeferred(Function &function) {
  DenseMap<MDNode *, MDNode *> released;
  for (BasicBlock &block : function) {
    MDNode *loop = block.getTerminator()->getMetadata(LLVMContext::MD_loop);
    if (!loop || !findOptionMDForLoopID(loop, "hedra.deferred")) continue;
    MDNode *&free = released[loop];
    if (!free) free = makePostTransformationMetadata(loop->getContext(), loop, {"hedra.deferred", "llvm.loop.disable_nonforced"}, {});
    block.getTerminator()->setMetadata(LLVMContext::MD_loop, free);
  }
  return !released.empty();
}

PreservedAnalyses LatePass::run(Module &module, ModuleAnalysisManager &) {
  bool changed = false;
  for (Function &function : module) {
    changed |= releaseDeferred(function);
    if (function.hasFnAttribute("hedra-final")) {
      hideCounters(function);
      function.removeFnAttr(Attribute::OptimizeNone);
      changed = true;
    }
    if (function.hasFnAttribute("hedra-done") && !function.hasFnAttribute("hedra.replaced") && Triple(module.getTargetTriple()).isX86())
      alignOriginals(function), changed = true;
    unsigned tests = function.getFnAttributeAsParsedInteger("hedra-if-last");
    // At link time, the arguments may be others.
    function.removeFnAttr("hedra-if-last");
    for (unsigned argument = function.arg_size() - tests; argument < function.arg_size(); argument++)
      for (User *user : function.users())
        if (auto *call = dyn_cast<CallInst>(user)) callOnlyIf(call, argument), changed = true;
  }
  return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}
