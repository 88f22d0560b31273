#include "late.h"
#include "shim.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

static void callOnlyIfFirst(CallInst *call) {
  LLVMContext &context = call->getContext();
  BasicBlock *before = call->getParent();
  MDNode *rarely = MDBuilder(context).createBranchWeights(1, 1000);
  Instruction *end = SplitBlockAndInsertIfThen(call->getArgOperand(0), call->getIterator(), false, rarely);
  BasicBlock *after = call->getParent();
  call->moveBefore(*end->getParent(), end->getIterator());
  call->setArgOperand(0, ConstantInt::getTrue(context));
  if (call->use_empty()) return;
  // Mostly a branch on the result is all that follows, and the way for `false` can be taken at once.
  auto *branch = dyn_cast<BranchInst>(&after->front());
  if (branch && call->hasOneUse() && call->user_back() == branch && branch->getSuccessor(0) != branch->getSuccessor(1)) {
    BasicBlock *original = branch->getSuccessor(1);
    for (PHINode &phi : original->phis()) phi.addIncoming(phi.getIncomingValueForBlock(after), before);
    return before->getTerminator()->replaceSuccessorWith(after, original);
  }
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

PreservedAnalyses LatePass::run(Module &module, ModuleAnalysisManager &) {
  bool changed = false;
  for (Function &function : module) {
    if (function.hasFnAttribute("hedra-final")) {
      hideCounters(function);
      function.removeFnAttr(Attribute::OptimizeNone);
      changed = true;
    }
    if (!function.hasFnAttribute("hedra-if-first")) continue;
    for (User *user : function.users())
      if (auto *call = dyn_cast<CallInst>(user); call && !isa<Constant>(call->getArgOperand(0)))
        callOnlyIfFirst(call), changed = true;
  }
  return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}
