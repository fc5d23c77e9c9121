/* The double's graphs, which are chains of launches, and its streams that are being captured. */
#include "backend/gpu/driver.h"
#include "double.h"

#include <stdlib.h>
#include <string.h>

struct CUgraphNode_st {
    ek_cuda_kernel_node kernel;
    void *buffers[EK_GPU_BUFFERS];
    ek_gpu_arguments arguments;
    CUgraphNode next;
};

/* An executable graph is a second hold on the same one. */
struct CUgraph_st {
    CUgraphNode first, last;
    int holders;
};

static _Thread_local CUstreamCaptureMode capture_mode;

bool double_forbids_allocating(void) {
    return cuda_double.captured && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    *status = stream && stream == cuda_double.captured;
    return double_context_depth() ? CUDA_SUCCESS : double_misuse("no context is current");
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    if (flags || double_fails(false))
        return LAUNCH_FAILED;
    *graph = calloc(1, sizeof **graph);
    (*graph)->holders = 1;
    cuda_double.live++;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *before,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel) {
    if (graph->last ? count != 1 || *before != graph->last : count != 0)
        return double_misuse("a node does not wait for the one before it");
    if (double_fails(false))
        return LAUNCH_FAILED;
    CUgraphNode added = *node = calloc(1, sizeof *added);
    added->kernel = *kernel;
    for (int i = 0; i < EK_GPU_BUFFERS; i++)
        added->buffers[i] = *(void **)kernel->parameters[i];
    memcpy(&added->arguments, kernel->parameters[EK_GPU_BUFFERS], sizeof added->arguments);
    *(graph->last ? &graph->last->next : &graph->first) = added;
    graph->last = added;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    if (flags || double_fails(true))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *executable = (CUgraphExec)graph;
    graph->holders++;
    cuda_double.live++;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    if (stream && stream == cuda_double.captured)
        return double_misuse("a graph is launched into a capture");
    cuda_double.graph_launches++;
    CUresult code = double_enqueue(stream);
    for (CUgraphNode node = ((CUgraph)executable)->first; node && !code; node = node->next) {
        void *parameters[EK_GPU_BUFFERS + 1] = {[EK_GPU_BUFFERS] = &node->arguments};
        for (int i = 0; i < EK_GPU_BUFFERS; i++)
            parameters[i] = &node->buffers[i];
        ek_cuda_kernel_node kernel = node->kernel;
        kernel.parameters = parameters;
        code = double_run_kernel(&kernel, stream);
    }
    return code;
}

CUresult cuGraphDestroy(CUgraph graph) {
    cuda_double.live--;
    if (--graph->holders > 0)
        return CUDA_SUCCESS;
    for (CUgraphNode node = graph->first, next; node; node = next) {
        next = node->next;
        free(node);
    }
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return cuGraphDestroy((CUgraph)executable);
}
