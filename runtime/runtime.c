// What generated code calls. The plugin holds it as bitcode, and inlines each call, some into a function for the whole module.
// It holds some routines as machine code for x86-64 too.
//
// That bitcode serves every target with pointers of its size. So it includes no header, and names no function of
// libc: those come as arguments, and are null in a program that lacks them.

#include "choice.h"
#include "gpu.h"
#include "intervals.h"
#include "lockstep.h"
#include "log.h"
#include "maths.h"
#include "memory.h"
#include "processor.h"
#include "sections.h"
#include "statistics.h"
