#include "tags.h"
#include "shim.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

SmallSetVector<Function *, 4> annotatedOff(Module &module) {
  SmallSetVector<Function *, 4> found;
  GlobalVariable *annotations = module.getNamedGlobal("llvm.global.annotations");
  if (!annotations || !annotations->hasInitializer()) return found;
  for (Value *entry : annotations->getInitializer()->operands()) {
    auto *fields = dyn_cast<ConstantStruct>(entry);
    if (!fields || fields->getNumOperands() < 2) continue;
    auto *function = dyn_cast<Function>(fields->getOperand(0)->stripPointerCasts());
    auto *global = dyn_cast<GlobalVariable>(fields->getOperand(1)->stripPointerCasts());
    auto *text = global && global->hasInitializer() ? dyn_cast<ConstantDataArray>(global->getInitializer()) : nullptr;
    if (function && !function->isDeclaration() && text && text->isCString() && text->getAsCString() == "hedra.off")
      found.insert(function);
  }
  return found;
}

bool forbidsUnrolling(MDNode *loop) { return findOptionMDForLoopID(loop, "llvm.loop.unroll.disable"); }

// Where the flags are not known, a mark on every loop is taken to come from them.
SmallSetVector<Function *, 4> withNounrollPragma(Module &module, Unrolling unrolling) {
  SmallSetVector<Function *, 4> found;
  bool isPragma = unrolling == Unrolling::On;
  for (Function &function : module)
    for (BasicBlock &block : function)
      if (MDNode *loop = block.getTerminator()->getMetadata(LLVMContext::MD_loop)) {
        if (forbidsUnrolling(loop)) found.insert(&function);
        else isPragma |= unrolling == Unrolling::Unknown;
      }
  if (!isPragma) found.clear();
  return found;
}

} // namespace

PreservedAnalyses TagPass::run(Module &module, ModuleAnalysisManager &analyses) {
  auto &functions = analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
  auto loopsOf = [&](Function *function) { return functions.getResult<LoopAnalysis>(*function).getLoopsInPreorder(); };
  bool changed = false;
  for (Function *function : annotatedOff(module))
    for (Loop *loop : loopsOf(function)) addStringMetadataToLoop(loop, "hedra.off", 1), changed = true;
  for (Function *function : withNounrollPragma(module, unrolling))
    for (Loop *loop : loopsOf(function))
      if (forbidsUnrolling(loop->getLoopID())) addStringMetadataToLoop(loop, "hedra.nounroll", 1), changed = true;
  return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}
