#include "verify/findings.h"

bool speaks_in_pragmas(const Job *job) {
    return job->pipeline->output_names[0] != NULL;
}

static Label fault_in_words(Finding finding, const char *name) {
    switch (finding.fault) {
    case CUT_MATTERS:
        return label_of("%s changes when the arrays are cut into ranges, first at index %zu of a "
                        "sample",
                        name, finding.element);
    case OVERRUNS_RANGE:
        return label_of("the kernel writes past the end of a range when the arrays are cut");
    case OVERWRITES_PARTIAL:
        return label_of("%s changes when the arrays are cut into ranges, as each overwrites it",
                        name);
    case UNREPEATABLE:
        return label_of("%s differs between two launches on the same data, first at index %zu",
                        name, finding.element);
    case CHANGES_INPUT:
        return label_of("the kernel changes %s", name);
    case READS_OUTPUT:
        return label_of("the kernel reads %s: its result depends on what was there before", name);
    case LEAVES_UNWRITTEN:
        return label_of("index %zu of %s is never written, or only in part", finding.element, name);
    case FALSE_REDUCTION:
        return label_of("%s is not the reduction that it is declared as: the kernel joins values "
                        "in another way",
                        name);
    default:
        return label_of("%s is not what its elements add up to, first at index %zu", name,
                        finding.element);
    }
}

static const char *fix_of_cutting(const Job *job) {
    for (size_t i = 0; i < job->shape->inputs; i++) {
        if (job->shape->arrays[i].halo > 0) {
            return "the halo is too small for what the kernel reads, or the kernel takes the ends "
                   "of its range for the ends of the array";
        }
    }
    return "check that output i depends only on input i; a kernel that reads its neighbours needs "
           "a halo, and one that uses its index must add the range's first";
}

void finding_explain(const Job *job, Finding finding, ErrorKind kind, const char *opening,
                     Error *words) {
    Label name = array_label(job->shape, finding.array);
    bool pragmas = speaks_in_pragmas(job);
    Label in_place = pragmas ? label_of("#pragma memstrat in_place %s", name.text)
                             : label_of("the output role MEMSTRAT_IN_PLACE");
    Label fix;
    switch (finding.fault) {
    case CUT_MATTERS:
        fix = label_of("%s", fix_of_cutting(job));
        break;
    case OVERRUNS_RANGE:
        fix = label_of("compare each thread's index with the count");
        break;
    case OVERWRITES_PARTIAL:
        fix = label_of("a range must add into its partial result, not overwrite it");
        break;
    case UNREPEATABLE:
        fix = label_of("threads that update the same value need atomicAdd, and floats that round "
                       "differently need a tolerance");
        break;
    case CHANGES_INPUT:
        fix = label_of("leave it alone, or declare it as in place, with %s", in_place.text);
        break;
    case READS_OUTPUT:
        fix = label_of("only write it, or declare it as in place, with %s", in_place.text);
        break;
    case LEAVES_UNWRITTEN:
        fix = label_of("keep what it held with %s; or %s", in_place.text,
                       pragmas ? "give the launch a grid and block, or the array its length or "
                                 "width, with those pragmas"
                               : "launch a grid that covers the range");
        break;
    case FALSE_REDUCTION:
        fix = pragmas ? label_of("declare what it is, with #pragma memstrat max %s, min %s or "
                                 "sum %s",
                                 name.text, name.text, name.text)
                      : label_of("a max or a min needs its own `combine` and identity");
        break;
    default:
        fix = label_of("threads that update the same value need atomicAdd; a max or a min must "
                       "be declared as one");
    }
    Label or_uncut = label_of("; if the kernel needs whole arrays, say so with %s",
                              pragmas ? "#pragma memstrat uncut" : "MEMSTRAT_UNCUT");
    bool uncut_helps = is_right_when_whole(finding) || finding.fault == LOSES_UPDATES;
    error_set(words, kind, "%s%s; hint: %s%s", opening, fault_in_words(finding, name.text).text,
              fix.text, uncut_helps && !job->shape->uncut ? or_uncut.text : "");
}
