// ccache gives the same object, and no stale one when the plugin or an imported file changes.
// RUN: cp %s f.c && cp $HEDRA_PLUGIN copy.so && %hedra cc -O3 -hedra-export-jscop=files -c f.c -o local.o && %hedra cc -O3 -c f.c -o local.o
// RUN: echo 'CCACHE_DIR=$PWD/cache HEDRA_PLUGIN=$PWD/copy.so HEDRA_LAUNCHER=ccache CCACHE_STATSLOG=/dev/stdout %hedra cc -O3 -c f.c "$@" | grep -E "^(direct_cache_hit|cache_miss)"' >cached
// RUN: sh cached && sh cached && cmp f.o local.o && echo >>copy.so && sh cached
// CHECK: cache_miss
// CHECK-NEXT: direct_cache_hit
// CHECK-NEXT: cache_miss
// RUN: import=-hedra-import-jscop=files; sh cached $import && sh cached $import && for file in files/*.jscop; do echo >>$file; done && sh cached $import
// CHECK: cache_miss
// CHECK-NEXT: direct_cache_hit
// CHECK-NEXT: cache_miss

// So does distcc, with a daemon of this test's own.
// RUN: chmod 755 . && port=$((20000 + $$ % 10000)) && { distccd --daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --port $port --enable-tcp-insecure --log-stderr 2>log & daemon=$!; trap 'kill $daemon' EXIT; } && for try in $(seq 50); do grep -q listening log || sleep 0.1; done && DISTCC_DIR=$PWD DISTCC_FALLBACK=0 DISTCC_HOSTS=127.0.0.1:$port HEDRA_PLUGIN=$PWD/copy.so HEDRA_LAUNCHER=distcc %hedra cc -O3 -c f.c -o remote.o && for own in local remote; do llvm-objcopy-22 -O binary -j .text $own.o; done && cmp local.o remote.o
void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
