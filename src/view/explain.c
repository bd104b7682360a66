#include "view/explain.h"

#include "base/escape.h"
#include "vm/listing.h"

static void explain_site(struct text *out, const struct plan *plan, const struct image *image,
                         const struct site *site)
{
    char instruction[96] = "";
    size_t available;
    const uint8_t *bytes = image_rest(image, site->address, &available);
    image->arch->disassemble(bytes, available, site->address, instruction, sizeof instruction);
    text_format(out, "\n%-11s  %#lx  ", site->purpose, site->address);
    if (site->function) {
        escape_plain(out, site->function->symbol->name);
        text_format(out, "+%lu  ", site->address - site->function->symbol->address);
    }
    text_format(out, "`%s`  %s, about %u ns a hit\n", instruction,
                site->on_return                    ? "uretprobe"
                : site->probing == PROBING_STEPPED ? "single-stepped"
                                                   : "emulated",
                site->cost);
    if (site->reason)
        text_format(out, "    why: %s\n", site->reason);
    for (uint32_t pc = site->pc; pc < site->end_pc; pc++) {
        text_format(out, "  %6u  ", pc);
        vm_instruction_write(out, image->arch, &plan->code.items[pc]);
        text_char(out, '\n');
    }
}

void explain_plan(struct text *out, const struct plan *plan)
{
    size_t shown = 1;
    vec_each (notice, &plan->notices) {
        escape_plain(out, *notice);
        text_char(out, '\n');
    }
    vec_each (module, &plan->modules) {
        const struct image *image = (*module)->module->image;
        escape_plain(out, image->name);
        text_format(out, ": %zu sites\n", (*module)->sites.count);
        vec_each (site, &(*module)->sites) {
            explain_site(out, plan, image, site);
            shown += site->end_pc - site->pc;
        }
    }
    text_format(
        out,
        "\nThe code that follows pointers has %zu more instructions. A record holds at most %u bytes.\n"
        "Costs are estimates for a virtual machine; on bare metal, single-stepping is far cheaper.\n",
        plan->code.count - shown, plan->machine_limits.record);
}
