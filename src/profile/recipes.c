// tests/python/test_recipes.py runs every recipe. In Python, x is an array on the host, g is one on
// the GPU, and f is the program's work on it.
#include "profile/recipes.h"

#include "profile/sites.h"

#include <string.h>

// Longer, and the line would not fit a terminal.
enum { MAX_PASTED_COMMAND = 60 };

typedef enum {
    IN_C = 1,
    IN_THRUST = 2,
    IN_TORCH = 4,
    IN_TRAINER = 8, // PyTorch, where a trainer makes the copies.
    IN_CUPY = 16,
    IN_NUMBA = 32,
    IN_JAX = 64,
    IN_ANY_C = IN_C | IN_THRUST,
    IN_ANY_TORCH = IN_TORCH | IN_TRAINER,
    IN_PYTHON = IN_ANY_TORCH | IN_CUPY | IN_NUMBA | IN_JAX,
} Dialect;

// The first that fits is taken.
typedef struct {
    Fix fix;
    SiteKind kind; // Or ANY_KIND.
    Dialect dialects;
    const char *words;
    const char *code;
} Recipe;
#define ANY_KIND SITE_KIND_COUNT

#define PIN_UPLOAD "Keep the data in one pinned array, and refill it once its last copy has ended."
#define PIN_DOWNLOAD "Download into one pinned array. Each download then overwrites the last."
#define JOIN_UPLOAD "If the pieces have one shape, send them together."
#define JOIN_DOWNLOAD "If the values have one shape and can wait, collect them on the GPU."
#define JOIN_BY_KERNELS "If the values can wait, have the kernels write them to one array."
#define HOIST "Make the buffer once, and reuse it."
#define KEEP "Samples of it went up more than once, or came down only to go back."
#define OVERLAP "That needs batches that do not depend on each other."
#define NEEDS_PACKAGE " This needs memstrat's Python package."
#define FOR_CUDA_13 " CUDA 12 takes the device's number in place of a location."
#define LOCATION "struct cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};\n"
#define LOADER "loader = torch.utils.data.DataLoader(dataset, batch_size, pin_memory=True)"
#define JAX_PINNED                                                                                 \
    "gpu = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind=\"device\")\n"

static const Recipe recipes[] = {
    {FIX_PIN, ANY_KIND, IN_C, "Allocate it once, as pinned memory.",
     "cudaMallocHost((void **)&host, bytes);  // in place of malloc or new\n"
     "cudaFreeHost(host);                     // in place of free or delete"},
    {FIX_PIN, ANY_KIND, IN_THRUST, "Make the host's vector once, pin it, and do not resize it.",
     "cudaHostRegister(&h[0], h.size() * sizeof h[0], cudaHostRegisterDefault);  // before the "
     "loop\n"
     "cudaHostUnregister(&h[0]);                                                 // after it"},
    {FIX_PIN, SITE_UPLOAD, IN_TRAINER,
     "Have the DataLoader pin its batches, and keep its other arguments.", LOADER},
    {FIX_PIN, SITE_DOWNLOAD, IN_ANY_TORCH, PIN_DOWNLOAD,
     "out = torch.empty(g.shape, dtype=g.dtype, pin_memory=True)  # before the loop\n"
     "x = out.copy_(g)  # in place of g.cpu()"},
    {FIX_PIN, ANY_KIND, IN_ANY_TORCH,
     "If a DataLoader makes the batches, have it pin them, and keep its other arguments. A tensor "
     "of your own is pinned once, before the loop, and refilled in place.",
     LOADER "\nx = x.pin_memory()  # for a tensor of your own"},
    {FIX_PIN, SITE_DOWNLOAD, IN_CUPY, PIN_DOWNLOAD,
     "import cupyx\n"
     "out = cupyx.empty_pinned(g.shape, g.dtype)  # before the loop\n"
     "x = g.get(out=out)  # in place of g.get() or cupy.asnumpy(g)"},
    {FIX_PIN, ANY_KIND, IN_CUPY, PIN_UPLOAD,
     "import cupyx\n"
     "pinned = cupyx.empty_pinned(x.shape, x.dtype)  # before the loop\n"
     "pinned[...] = x\n"
     "g.set(pinned)  # in place of g.set(x)"},
    {FIX_PIN, SITE_DOWNLOAD, IN_NUMBA, PIN_DOWNLOAD,
     "out = cuda.pinned_array(g.shape, g.dtype)  # before the loop\n"
     "x = g.copy_to_host(out)  # in place of g.copy_to_host()"},
    {FIX_PIN, ANY_KIND, IN_NUMBA, PIN_UPLOAD,
     "pinned = cuda.pinned_array(x.shape, x.dtype)  # before the loop\n"
     "pinned[...] = x\n"
     "g = cuda.to_device(pinned)  # in place of cuda.to_device(x)"},
    {FIX_PIN, SITE_DOWNLOAD, IN_JAX, "Bring it down as a JAX array in pinned memory.",
     "pinned = jax.device_put(g, g.sharding.with_memory_kind(\"pinned_host\"))"},
    {FIX_PIN, ANY_KIND, IN_JAX, "Keep it as a JAX array in pinned memory.",
     JAX_PINNED
     "pinned = jax.device_put(x, gpu.with_memory_kind(\"pinned_host\"))  # before the loop\n"
     "g = jax.device_put(pinned, gpu)  # in place of jax.device_put(x)"},

    {FIX_DROP_IN, ANY_KIND, IN_ANY_TORCH,
     "PyTorch first copies the tensor to a pinned buffer, and only then sends it." NEEDS_PACKAGE,
     "import memstrat\n"
     "g = memstrat.to_gpu(x, using=\"torch\")  # in place of x.pin_memory().cuda()"},
    {FIX_DROP_IN, ANY_KIND, IN_CUPY,
     "CuPy first copies the NumPy array to a pinned buffer, on one core." NEEDS_PACKAGE,
     "import memstrat\n"
     "g = memstrat.to_gpu(x)  # in place of cupy.asarray(x)"},

    {FIX_JOIN, SITE_DOWNLOAD, IN_C, JOIN_BY_KERNELS,
     "cudaMemcpy(host, device, count * sizeof *host, cudaMemcpyDeviceToHost);  // after the loop"},
    {FIX_JOIN, ANY_KIND, IN_C, "Pack the pieces into one array, and send that.",
     "cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyHostToDevice);  // before the loop"},
    {FIX_JOIN, SITE_DOWNLOAD, IN_THRUST, JOIN_BY_KERNELS " Each d[i] on the host is a copy.",
     "thrust::copy(d.begin(), d.end(), h.begin());  // then read h[i] in place of d[i]"},
    {FIX_JOIN, ANY_KIND, IN_THRUST, "Each d[i] = ... on the host is a copy, so fill a host vector.",
     "thrust::copy(h.begin(), h.end(), d.begin());  // after writing h[i] in place of d[i]"},
    {FIX_JOIN, SITE_DOWNLOAD, IN_ANY_TORCH, JOIN_DOWNLOAD,
     "values.append(g.detach().clone())  # in place of g.item() or g.cpu()\n"
     "x = torch.stack(values).cpu()  # after the loop; x.tolist() gives numbers"},
    {FIX_JOIN, ANY_KIND, IN_ANY_TORCH, JOIN_UPLOAD,
     "g = torch.stack(pieces).cuda()  # then g[i] in place of pieces[i].cuda()"},
    {FIX_JOIN, SITE_DOWNLOAD, IN_CUPY, JOIN_DOWNLOAD,
     "values.append(g.copy())  # in place of g.get() or float(g)\n"
     "x = cupy.stack(values).get()  # after the loop"},
    {FIX_JOIN, ANY_KIND, IN_CUPY, JOIN_UPLOAD,
     "g = cupy.asarray(numpy.stack(pieces))  # then g[i] in place of cupy.asarray(pieces[i])"},
    {FIX_JOIN, SITE_DOWNLOAD, IN_NUMBA, JOIN_BY_KERNELS,
     "x = g.copy_to_host()  # after the loop; then x[i] in place of g[i]"},
    {FIX_JOIN, ANY_KIND, IN_NUMBA, JOIN_UPLOAD,
     "g = cuda.to_device(numpy.stack(pieces))  # then g[i] in place of cuda.to_device(pieces[i])"},
    {FIX_JOIN, SITE_DOWNLOAD, IN_JAX, JOIN_DOWNLOAD,
     "values.append(g)  # in place of jax.device_get(g) or float(g)\n"
     "x = jax.device_get(jax.numpy.stack(values))  # after the loop"},
    {FIX_JOIN, ANY_KIND, IN_JAX, JOIN_UPLOAD,
     "g = jax.device_put(numpy.stack(pieces))  # then g[i] in place of jax.device_put(pieces[i])"},

    {FIX_HOIST, SITE_PIN, IN_ANY_C, HOIST,
     "cudaMallocHost((void **)&host, bytes);  // before the loop, with the largest size\n"
     "cudaFreeHost(host);                     // after it"},
    {FIX_HOIST, ANY_KIND, IN_C, HOIST,
     "cudaMalloc((void **)&device, bytes);  // before the loop, with the largest size\n"
     "cudaFree(device);                     // after it"},
    {FIX_HOIST, ANY_KIND, IN_THRUST, "Declare the device's vector before the loop, and refill it.",
     "d.assign(h.begin(), h.end());  // allocates only if d must grow"},
    {FIX_HOIST, SITE_PIN, IN_ANY_TORCH, HOIST,
     "pinned = torch.empty(x.shape, dtype=x.dtype, pin_memory=True)  # before the loop\n"
     "pinned.copy_(x)  # in place of x.pin_memory()"},
    {FIX_HOIST, ANY_KIND, IN_ANY_TORCH, HOIST " Do not call torch.cuda.empty_cache() in the loop.",
     "g = torch.empty(x.shape, dtype=x.dtype, device=\"cuda\")  # before the loop\n"
     "g.copy_(x)  # in place of x.cuda()"},
    {FIX_HOIST, SITE_PIN, IN_CUPY, HOIST,
     "import cupyx\n"
     "pinned = cupyx.empty_pinned(x.shape, x.dtype)  # before the loop\n"
     "pinned[...] = x"},
    {FIX_HOIST, ANY_KIND, IN_CUPY,
     HOIST " Leave the memory pool on, and do not call free_all_blocks() in the loop.",
     "g = cupy.empty(x.shape, x.dtype)  # before the loop\n"
     "g.set(x)  # in place of cupy.asarray(x)"},
    {FIX_HOIST, SITE_PIN, IN_NUMBA, HOIST,
     "pinned = cuda.pinned_array(x.shape, x.dtype)  # before the loop\n"
     "pinned[...] = x"},
    {FIX_HOIST, ANY_KIND, IN_NUMBA, HOIST,
     "g = cuda.device_array_like(x)  # before the loop\n"
     "g.copy_to_device(x)  # in place of cuda.to_device(x)"},
    {FIX_HOIST, ANY_KIND, IN_JAX, "Let JAX keep its pool of memory.",
     "import os\n"
     "os.environ.pop(\"XLA_PYTHON_CLIENT_ALLOCATOR\", None)  # before JAX is imported"},

    {FIX_KEEP, ANY_KIND, IN_C, KEEP,
     "cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);  // before the loop\n"
     "cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost);  // after it"},
    {FIX_KEEP, ANY_KIND, IN_THRUST, KEEP,
     "thrust::copy(h.begin(), h.end(), d.begin());  // before the loop\n"
     "thrust::copy(d.begin(), d.end(), h.begin());  // after it"},
    {FIX_KEEP, ANY_KIND, IN_ANY_TORCH, KEEP,
     "g = x.to(\"cuda\")  # before the loop, for each tensor or model\n"
     "x = g.to(\"cpu\")  # after it"},
    {FIX_KEEP, ANY_KIND, IN_CUPY, KEEP,
     "g = cupy.asarray(x)  # before the loop\n"
     "x = g.get()  # after it"},
    {FIX_KEEP, ANY_KIND, IN_NUMBA, KEEP,
     "g = cuda.to_device(x)  # before the loop; give the kernels g, as they would copy x each "
     "time\n"
     "x = g.copy_to_host()  # after it"},
    {FIX_KEEP, ANY_KIND, IN_JAX, KEEP,
     "g = jax.device_put(x)  # before the loop; give the functions g, as they would copy x each "
     "time\n"
     "x = jax.device_get(g)  # after it"},

    {FIX_OVERLAP, ANY_KIND, IN_ANY_C,
     "That needs chunks that do not depend on each other. This prints a program that shows how.",
     "memstrat code --strategy streams"},
    {FIX_OVERLAP, ANY_KIND, IN_ANY_TORCH, OVERLAP NEEDS_PACKAGE,
     "import memstrat\n"
     "for batch in memstrat.batches(x, batch=256, using=\"torch\"):  # x holds all the rows\n"
     "    f(batch)"},
    {FIX_OVERLAP, ANY_KIND, IN_CUPY, OVERLAP NEEDS_PACKAGE,
     "import memstrat\n"
     "x = memstrat.map(f, x)  # in place of the loop over the rows of x"},
    {FIX_OVERLAP, ANY_KIND, IN_NUMBA, OVERLAP " Keep them in arrays from cuda.pinned_array.",
     "for piece, stream in zip(pieces, [cuda.stream(), cuda.stream()] * len(pieces)):\n"
     "    g = cuda.to_device(piece, stream=stream)  # then kernel[grid, block, stream](g)\n"
     "    g.copy_to_host(piece, stream=stream)\n"
     "cuda.synchronize()"},
    {FIX_OVERLAP, ANY_KIND, IN_JAX, OVERLAP " Start them all before you wait for a result.",
     "values = jax.device_get([f(jax.device_put(piece)) for piece in pieces])"},

    {FIX_PREFETCH, ANY_KIND, IN_ANY_C, "Move it before the kernels use it." FOR_CUDA_13,
     LOCATION "cudaMemPrefetchAsync(managed, bytes, gpu, 0, stream);"},
    {FIX_PREFETCH, ANY_KIND, IN_PYTHON, "Move it before the kernels use it. CuPy has the call.",
     "cupy.cuda.runtime.memPrefetchAsync(g.data.ptr, g.nbytes, g.device.id, 0)"},
    {FIX_READ_MOSTLY, ANY_KIND, IN_ANY_C, "This pays if it is seldom written." FOR_CUDA_13,
     LOCATION "cudaMemAdvise(managed, bytes, cudaMemAdviseSetReadMostly, gpu);"},
    {FIX_READ_MOSTLY, ANY_KIND, IN_PYTHON, "This pays if it is seldom written. CuPy has the call.",
     "advice = cupy.cuda.runtime.cudaMemAdviseSetReadMostly\n"
     "cupy.cuda.runtime.memAdvise(g.data.ptr, g.nbytes, advice, g.device.id)"},
    {FIX_PREFERRED_LOCATION, ANY_KIND, IN_ANY_C,
     "Leave it on the host, where the GPU can reach it." FOR_CUDA_13,
     LOCATION "struct cudaMemLocation cpu = {cudaMemLocationTypeHost, 0};\n"
              "cudaMemAdvise(managed, bytes, cudaMemAdviseSetPreferredLocation, cpu);\n"
              "cudaMemAdvise(managed, bytes, cudaMemAdviseSetAccessedBy, gpu);"},
    {FIX_PREFERRED_LOCATION, ANY_KIND, IN_PYTHON,
     "Leave it on the host, where the GPU can reach it. CuPy has the calls.",
     "runtime = cupy.cuda.runtime\n"
     "runtime.memAdvise(g.data.ptr, g.nbytes, runtime.cudaMemAdviseSetPreferredLocation, -1)\n"
     "runtime.memAdvise(g.data.ptr, g.nbytes, runtime.cudaMemAdviseSetAccessedBy, g.device.id)"},
};

// 0 if no library is known.
static unsigned dialect_of(const Site *site) {
    static const struct {
        const char *library;
        Dialect dialect;
    } known[] = {{"torch", IN_TORCH}, {"cupy", IN_CUPY}, {"numba", IN_NUMBA}, {"jax", IN_JAX}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (same_text(site->place.library, known[i].library)) {
            return site_is_trainer(site) ? IN_TRAINER : known[i].dialect;
        }
    }
    if (site_is_in_python(site)) {
        return 0;
    }
    return same_text(site->place.library, "thrust") ? IN_THRUST : IN_C;
}

static const Recipe *recipe_for(const RankedFix *fix, unsigned dialect) {
    for (const Recipe *recipe = recipes; recipe < recipes + COUNT_OF(recipes); recipe++) {
        if (recipe->fix == fix->kind && (recipe->dialects & dialect) &&
            (recipe->kind == ANY_KIND || (fix->site && recipe->kind == fix->site->kind))) {
            return recipe;
        }
    }
    return NULL;
}

static void put_words_and_code(Page *page, const char *title, const Recipe *recipe) {
    page_paragraph(page, PLAIN, "%s %s", title, recipe ? recipe->words : "");
    if (recipe) {
        Text code = {0};
        text_put(&code, recipe->code);
        page_take_code(page, &code);
    }
}

static void put_boost(Page *page, const char *title, const char *command) {
    page_paragraph(page, PLAIN,
                   "%s The program stays as it is. Put memstrat boost before your whole command, "
                   "whose arguments a profile does not keep.",
                   title);
    bool fits = strlen(command) <= MAX_PASTED_COMMAND && !strchr(command, '\n');
    Text code = {0};
    text_add(&code, "memstrat boost -- %s", fits ? command : "COMMAND");
    page_take_code(page, &code);
}

void put_recipe(Page *page, const char *title, const Profile *profile, const RankedFix *fix) {
    if (fix->kind == FIX_BOOST) {
        put_boost(page, title, profile->command);
        return;
    }
    const Site *site = fix->site ? fix->site : profile->site_count ? profile->sites : NULL;
    unsigned dialect = site ? dialect_of(site) : IN_C;
    // A library's compiled methods leave no frame of Python, but its other calls may give it away.
    for (size_t i = 0; !dialect && i < profile->site_count; i++) {
        dialect = dialect_of(&profile->sites[i]) & IN_PYTHON;
    }
    if (dialect || recipe_for(fix, IN_TORCH) == recipe_for(fix, IN_CUPY)) {
        put_words_and_code(page, title, recipe_for(fix, dialect ? dialect : IN_CUPY));
    } else {
        page_paragraph(page, PLAIN, "%s", title);
        put_words_and_code(page, "PyTorch:", recipe_for(fix, IN_TORCH));
        put_words_and_code(page, "CuPy:", recipe_for(fix, IN_CUPY));
    }
}
