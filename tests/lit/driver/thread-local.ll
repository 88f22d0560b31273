; IR may name thread-local data as a constant. Threads must get the caller's.
; RUN: %opt -passes=hedra -hedra-parallel -hedra-always -S %s -o new.ll && %cc -w -O2 new.ll -lgomp && ./a.out
; RUN: sed -n '/^define.*thread(/,/^}/p' new.ll
; CHECK: define
; CHECK-NOT: @cells
target triple = "x86_64-unknown-linux-gnu"
; REQUIRES: test "$(uname -m)" = x86_64

@cells = thread_local global [300 x [300 x i16]] zeroinitializer

define i32 @main() {
start:
  br label %column
column:
  %x = phi i64 [ 0, %start ], [ %x.next, %column.end ]
  br label %row
row:
  %y = phi i64 [ 0, %column ], [ %y.next, %row ]
  %cell = getelementptr [300 x i16], ptr @cells, i64 %y, i64 %x
  store i16 7, ptr %cell
  %y.next = add i64 %y, 1
  %rows.done = icmp eq i64 %y.next, 300
  br i1 %rows.done, label %column.end, label %row
column.end:
  %x.next = add i64 %x, 1
  %columns.done = icmp eq i64 %x.next, 300
  br i1 %columns.done, label %end, label %column
end:
  %last = load volatile i16, ptr getelementptr (i16, ptr @cells, i64 89999)
  %wrong = icmp ne i16 %last, 7
  %status = zext i1 %wrong to i32
  ret i32 %status
}
