#include "profile/words.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

enum { PLACE_IN_A_SENTENCE = 70 };

const ShownPart shown_parts[] = {
    {PART_UPLOAD, "uploads"},
    {PART_KERNEL, "kernels"},
    {PART_DOWNLOAD, "downloads"},
    {PART_OVERLAP, "overlapped"},
    {PART_ALLOCATE, "allocating and pinning"},
    {PART_UNSEEN, "unseen"},
};

double profile_working_s(const Profile *profile) {
    return profile->wall_s - profile->part_s[PART_START_UP] - profile->part_s[PART_WATCHING];
}

bool profile_is_empty(const Profile *profile) {
    size_t work = profile->counts[UPLOAD] + profile->counts[KERNEL] + profile->counts[DOWNLOAD];
    return profile->processes == 0 || (profile->refusal && work + profile->site_count == 0);
}

RankedFix profile_fix(const Profile *profile, size_t rank) {
    for (size_t i = 0; i < profile->site_count; i++) {
        const Site *site = &profile->sites[i];
        if (site->fix != FIX_NONE && rank-- == 0) {
            return (RankedFix){site->fix, site, site->saving_s, site->is_bound};
        }
    }
    return rank == 0 && profile->overlap_bound_s > 0
               ? (RankedFix){FIX_OVERLAP, NULL, profile->overlap_bound_s, true}
               : (RankedFix){FIX_NONE, NULL, NAN, false};
}

double profile_total_saving_s(const Profile *profile) {
    double total_s = NAN;
    RankedFix fix;
    for (size_t rank = 0; (fix = profile_fix(profile, rank)).kind != FIX_NONE; rank++) {
        if (!fix.is_bound && !isnan(fix.saving_s)) {
            total_s = fmax(total_s, 0) + fix.saving_s;
        }
    }
    return total_s;
}

Label shortened(const char *text, size_t most) {
    size_t length = strlen(text);
    if (length <= most) {
        return label_of("%s", text);
    }
    const char *end = text + length - (most - strlen("..."));
    while ((*end & 0xC0) == 0x80) { // Inside a character.
        end++;
    }
    const char *slash = strchr(end, '/');
    return label_of("...%s", slash ? slash : end);
}

Label describe_place(const CodePlace *place, size_t most) {
    if (place->file) {
        Label line = place->line ? label_of(":%zu", place->line) : (Label){""};
        return label_of("%s%s", shortened(place->file, most - strlen(line.text)).text, line.text);
    }
    if (place->function && place->address) {
        return label_of("%.*s (%s)", (int)(most / 2 - 3), place->function,
                        shortened(place->address, most / 2).text);
    }
    if (place->function) {
        return label_of("%.*s", (int)most, place->function);
    }
    return shortened(place->address ? place->address : "an unknown place", most);
}

Label describe_fix(const RankedFix *fix) {
    static const char *const calls[SITE_KIND_COUNT] = {"upload", "download", "allocation",
                                                       "pinning", "unified memory"};
    // What stands before and after the name of the site's calls.
    static const char *const words[FIX_COUNT][2] = {
        [FIX_PIN] = {"Pin the buffer of the ", ""},
        [FIX_DROP_IN] = {"Use memstrat's copy for the ", ""},
        [FIX_JOIN] = {"Join the small ", "s"},
        [FIX_HOIST] = {"Move the ", ""},
        [FIX_OVERLAP] = {"Overlap the kernels with the ", ""},
        [FIX_PREFETCH] = {"Prefetch the ", " allocated"},
        [FIX_READ_MOSTLY] = {"Mark as read-mostly the ", " allocated"},
        [FIX_PREFERRED_LOCATION] = {"Give a preferred location to the ", " allocated"},
    };
    const Site *site = fix->site;
    if (!site) {
        return label_of("Overlap the copies with the kernels");
    }
    return label_of("%s%s%s at %s%s", words[fix->kind][0], calls[site->kind], words[fix->kind][1],
                    describe_place(&site->place, PLACE_IN_A_SENTENCE).text,
                    fix->kind == FIX_HOIST ? " out of its loop" : "");
}

Label describe_saving(const RankedFix *fix) {
    return isnan(fix->saving_s) ? label_of("an unknown time")
                                : label_of("%s %s", fix->is_bound ? "at most" : "about",
                                           format_seconds(fix->saving_s).text);
}

typedef enum { IN_C, IN_TORCH, IN_CUPY, IN_JAX, DIALECT_COUNT } Dialect;

static Dialect dialect_of(const Site *site) {
    static const char *const libraries[] = {"", "torch", "cupy", "jax"};
    for (Dialect dialect = IN_TORCH; site->place.library && dialect < DIALECT_COUNT; dialect++) {
        if (strcmp(site->place.library, libraries[dialect]) == 0) {
            return dialect;
        }
    }
    return IN_C;
}

typedef struct {
    Fix fix;
    SiteKind kind;                    // Or ANY_KIND.
    const char *words[DIALECT_COUNT]; // That of C stands in for a missing one.
} Recipe;
#define ANY_KIND SITE_KIND_COUNT

#define PIN_IN_C                                                                                   \
    "Allocate it once with cudaMallocHost; see memstrat code --strategy explicit-pinned."
#define PIN_IN_JAX "Keep the array in a sharding whose memory_kind is \"pinned_host\"."
#define NOT_FOR_JAX "memstrat's copies take CuPy arrays and tensors, which DLPack shares with JAX."

static const Recipe recipes[] = {
    {FIX_PIN,
     SITE_DOWNLOAD,
     {PIN_IN_C, "Make out = torch.empty(..., pin_memory=True) once, and call out.copy_(g).",
      "Make out = cupyx.empty_pinned(...) once, and call g.get(out=out).", PIN_IN_JAX}},
    {FIX_PIN,
     ANY_KIND,
     {PIN_IN_C, "Call x = x.pin_memory() once, or give the DataLoader pin_memory=True.",
      "Keep the data in one x = cupyx.empty_pinned(...), and call g.set(x).", PIN_IN_JAX}},
    {FIX_DROP_IN,
     SITE_DOWNLOAD,
     {"Call memstrat_download(host, device, bytes, stream) in place of cudaMemcpy.",
      "Call memstrat.to_host(g) in place of g.cpu().",
      "Call memstrat.to_host(g) in place of g.get().", NOT_FOR_JAX}},
    {FIX_DROP_IN,
     ANY_KIND,
     {"Call memstrat_upload(device, host, bytes, stream) in place of cudaMemcpy.",
      "Call memstrat.to_gpu(x, using=\"torch\") in place of x.cuda().",
      "Call memstrat.to_gpu(x) in place of cupy.asarray(x).", NOT_FOR_JAX}},
    {FIX_JOIN,
     SITE_DOWNLOAD,
     {"Gather the values in one array on the GPU, and fetch it with one cudaMemcpy.",
      "Keep the values on the GPU, and call torch.stack(values).cpu() once.",
      "Keep the values on the GPU, and call cupy.stack(values).get() once.",
      "Keep the values on the GPU, and call jax.device_get(jnp.stack(values)) once."}},
    {FIX_JOIN,
     ANY_KIND,
     {"Pack the pieces into one array, and send it with one cudaMemcpy.",
      "Call torch.stack(pieces).cuda() once, and index the result.",
      "Call cupy.asarray(numpy.stack(pieces)) once, and index the result.",
      "Call jax.device_put(numpy.stack(pieces)) once, and index the result."}},
    {FIX_HOIST,
     SITE_PIN,
     {"Call cudaMallocHost or cudaHostRegister once, and reuse the buffer.",
      "Make one torch.empty(..., pin_memory=True), and reuse it.",
      "Make one cupyx.empty_pinned(...), and reuse it.", "Keep the pinned array, and reuse it."}},
    {FIX_HOIST,
     ANY_KIND,
     {"Allocate once, before the loop, and reuse the buffer.",
      "Reuse the tensor, and do not call torch.cuda.empty_cache() in the loop.",
      "Reuse the array, leave the memory pool on, and do not call free_all_blocks() in the loop.",
      "Leave XLA_PYTHON_CLIENT_ALLOCATOR unset, so that JAX keeps its pool."}},
    {FIX_OVERLAP,
     ANY_KIND,
     {"That needs chunks that do not depend on each other; see memstrat code --strategy streams.",
      "If the batches do not depend on each other, use memstrat.map(model, x) or memstrat.batches.",
      "If the batches do not depend on each other, use memstrat.map(f, x) or memstrat.batches.",
      "Call jax.device_put on the next batch before you wait for this one's result."}},
    {FIX_PREFETCH,
     ANY_KIND,
     {"Call cudaMemPrefetchAsync before it is used; see memstrat code --strategy managed.",
      [IN_CUPY] = "Call cupy.cuda.runtime.memPrefetchAsync before it is used."}},
    {FIX_READ_MOSTLY,
     ANY_KIND,
     {"If it is seldom written, call cudaMemAdvise with cudaMemAdviseSetReadMostly.",
      [IN_CUPY] = "If it is seldom written, call cupy.cuda.runtime.memAdvise with "
                  "cudaMemAdviseSetReadMostly."}},
    {FIX_PREFERRED_LOCATION,
     ANY_KIND,
     {"Call cudaMemAdvise with cudaMemAdviseSetPreferredLocation and cudaMemAdviseSetAccessedBy.",
      [IN_CUPY] = "Call cupy.cuda.runtime.memAdvise with cudaMemAdviseSetPreferredLocation."}},
};

// A library's compiled methods leave no frame of Python, but its other calls may give it away.
static Dialect python_dialect(const Profile *profile) {
    Dialect dialect = IN_C;
    for (size_t i = 0; dialect == IN_C && i < profile->site_count; i++) {
        dialect = dialect_of(&profile->sites[i]);
    }
    return dialect;
}

void say_recipe(Text *out, const Profile *profile, const RankedFix *fix) {
    const Site *site = fix->site ? fix->site : profile->site_count ? profile->sites : NULL;
    bool in_python = site && site->place.file && fnmatch("*.py", site->place.file, 0) == 0;
    Dialect dialect = site ? dialect_of(site) : IN_C;
    dialect = in_python && dialect == IN_C ? python_dialect(profile) : dialect;
    for (const Recipe *recipe = recipes; recipe < recipes + COUNT_OF(recipes); recipe++) {
        const char *const *words = recipe->words;
        if (recipe->fix != fix->kind ||
            (recipe->kind != ANY_KIND && (!site || recipe->kind != site->kind))) {
            continue;
        }
        if (in_python && dialect == IN_C && words[IN_TORCH]) {
            text_add(out, "PyTorch: %s CuPy: %s", words[IN_TORCH], words[IN_CUPY]);
        } else {
            text_put(out, words[words[dialect] ? dialect : IN_C]);
        }
        return;
    }
}
