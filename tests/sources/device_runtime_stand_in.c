// What a simple target region needs of OpenMP's runtime, for releases that Debian has none for.
#pragma omp begin declare target device_type(nohost)
__attribute__((used)) int __kmpc_target_init(void *kernel, void *launch) { return -1; }
__attribute__((used)) void __kmpc_target_deinit(void) {}
__attribute__((used)) void *__kmpc_alloc_shared(unsigned long size) { return 0; }
__attribute__((used)) void __kmpc_free_shared(void *place, unsigned long size) {}
#pragma omp end declare target
