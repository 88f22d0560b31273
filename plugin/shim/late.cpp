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
  MDNode *rarely = MDBuilder(context).createBranchWeights(1, 64);
  Instruction *end = SplitBlockAndInsertIfThen(call->getArgOperand(0), call->getIterator(), false, rarely);
  BasicBlock *after = call->getParent();
  call->moveBefore(*end->getParent(), end->getIterator());
  call->setArgOperand(0, ConstantInt::getTrue(context));
  if (call->use_empty()) return;
  PHINode *result = PHINode::Create(call->getType(), 2, "", after->begin());
  call->replaceAllUsesWith(result);
  result->addIncoming(call, call->getParent());
  result->addIncoming(Constant::getNullValue(call->getType()), before);
}

PreservedAnalyses LatePass::run(Module &module, ModuleAnalysisManager &) {
  bool changed = false;
  for (Function &function : module) {
    if (function.hasFnAttribute("hedra-final")) {
      function.removeFnAttr("hedra-final");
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
