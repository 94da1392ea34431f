#include "cli/arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "paths.h"

#define COMMON "config state-dir node scheduler sysfs json dry-run hook help version"

static const struct command commands[] = {
    {"check", EVENT_CHECK, command_hook, NULL, "nodes",
     "Show all that a prolog would look at, and what it would do; change nothing",
     "railcheck check --nodes 'n[1-4]'", NULL},
    {"prolog", EVENT_PROLOG, command_hook, NULL, "job nodes user restarts",
     "Before a job: note the counters, and probe the job's other nodes",
     "railcheck prolog --job 41 --nodes 'n[1-4]' --dry-run", NULL},
    {"epilog", EVENT_EPILOG, command_hook, NULL, "job nodes user restarts exit-status",
     "After a job: judge the counters, and look for stuck resources",
     "railcheck epilog --job 41 --nodes 'n[1-4]' --dry-run", NULL},
    {"health", EVENT_HEALTH, command_hook, NULL, "",
     "Between jobs: check the node, drain it, or resume it if we drained it",
     "railcheck health --dry-run", NULL},
    {"probe", EVENT_CHECK, command_probe, "LIST", "for",
     "Have these nodes test each other, and say who is at fault",
     "railcheck probe 'n[1-4]' --for 10s", NULL},
    {"trace", EVENT_CHECK, command_trace, "PEER", "port",
     "InfiniBand: show the hops to a host or LID, with each hop's errors", "railcheck trace n7",
     NULL},
    {"report", EVENT_CHECK, command_report, "[JOB]", "",
     "Show what happened to a job on this node, by default the last one", "railcheck report 41",
     NULL},
    {"history", EVENT_CHECK, command_history, NULL, "since verdict port job user",
     "Show what has happened on this node, and what dry runs would have done",
     "railcheck history --since 7d --verdict drain", NULL},
    {"forget", EVENT_ADMIN, command_forget, "PORT", "", "Accept a port's present state as normal",
     "railcheck forget mlx5_1/1", NULL},
    {"pause", EVENT_ADMIN, command_pause, "TIME", "",
     "Ignore what happens during planned work; 0 ends a pause", "railcheck pause 2h", NULL},
    {"release", EVENT_ADMIN, command_release, NULL, "", "Lift our drain of this node",
     "railcheck release", NULL},
    {"doctor", EVENT_CHECK, command_doctor, NULL, "nodes",
     "Check the installation, and say how to mend it", "railcheck doctor --nodes n2",
     command_doctor_without_run},
    {"config", EVENT_CHECK, command_config, NULL, "", "Print the settings in force",
     "railcheck config --node gpu07", NULL},
    {"serve", EVENT_ADMIN, command_serve, NULL, "detach stop",
     "Answer the peer checks of other nodes", "railcheck serve --detach", NULL},
};

struct flag {
    const char *name;
    const char *value; /* as help shows it; NULL for a switch */
    size_t offset;     /* in struct options */
    const char *help;
};

#define AT(member) offsetof(struct options, member)

static const struct flag flags[] = {
    {"job", "ID", AT(job), "the job"},
    {"nodes", "LIST", AT(nodes), "the nodes, as in n[1-4],gpu7, or @FILE"},
    {"user", "UID", AT(user), "the job's owner, by number or name"},
    {"restarts", "N", AT(restarts), "how often the job has been requeued"},
    {"exit-status", "N", AT(exit_status), "how the job ended"},
    {"for", "TIME", AT(duration), "keep the links loaded for so long, and judge the errors"},
    {"detach", NULL, AT(detach), "start it in the background, unless a current one runs"},
    {"stop", NULL, AT(stop), "stop the one that runs"},
    {"since", "TIME", AT(since), "only the last so long, as in 24h"},
    {"verdict", "VERDICT", AT(verdict), "only ok, warn, drain or stop"},
    {"port", "PORT", AT(port), "only this port, as in mlx5_0/1"},
    {"config", "FILE", AT(config), "the settings (default " RAILCHECK_CONFIG ")"},
    {"state-dir", "DIR", AT(state_dir), "the ledger and history (default /var/lib/railcheck)"},
    {"node", "NAME", AT(node), "this node's name in the scheduler"},
    {"scheduler", "KIND", AT(scheduler), "slurm, pbs or none (default: that of the last hook)"},
    {"sysfs", "DIR", AT(sysfs), "read a captured /sys instead of the live one"},
    {"json", NULL, AT(json), "print one JSON object"},
    {"dry-run", NULL, AT(dry_run), "judge and record, but tell the scheduler nothing"},
    {"hook", NULL, AT(hook), "for the scheduler's hooks: log lines in place of the table"},
    {"help", NULL, AT(help), "print this help"},
    {"version", NULL, AT(version), "print the version"},
};

static void print_flags(const char *heading, const char *names)
{
    if (*names)
        printf("\n%s\n", heading);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        char usage[32];
        TEXT_FORMAT(usage, "--%s %s", flag->name, flag->value ? flag->value : "");
        if (text_lists(names, flag->name))
            printf("  %-19s %s\n", usage, flag->help);
    }
}

static void print_help(const struct command *command)
{
    if (command) {
        printf("Usage: railcheck %s%s%s [OPTIONS]\n\n%s.\n", command->name,
               command->operand ? " " : "", command->operand ? command->operand : "",
               command->summary);
        print_flags("Options:", command->options);
    } else {
        puts("Usage: railcheck COMMAND [OPTIONS]\n\n"
             "Keeps jobs off nodes whose InfiniBand or RoCE is broken, and says what "
             "broke.\n\nCommands:");
        for (size_t i = 0; i < COUNT_OF(commands); i++)
            printf("  %-8s %s\n", commands[i].name, commands[i].summary);
    }
    print_flags("Options for every command:", COMMON);
    printf("\nExample:\n  %s\n\nExit status: 0 nothing to stop for, 1 drain or stop, 2 could not "
           "run.\n",
           command ? command->example : "railcheck check");
}

static int reject_flag(const char *word, struct error *error)
{
    char name[64];
    word += strspn(word, "-");
    TEXT_FORMAT(name, "%.*s", (int)strcspn(word, "="), word);
    struct suggestion nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        suggestion_offer(&nearest, flags[i].name);
    if (nearest.distance == 0)
        return error_set(error, "--%s is misused; see 'railcheck --help'", nearest.best);
    return error_set(error, "unknown option '%s'; did you mean --%s?", name, nearest.best);
}

/* Sets a bit in `given` for each flag. It reads on after an error, so that --hook is seen. */
static int read_flags(int argc, char **argv, struct options *options, unsigned *given,
                      struct error *error)
{
    struct option table[COUNT_OF(flags) + 1] = {{0}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        table[i] = (struct option){flags[i].name, flags[i].value != NULL, NULL, (int)i + 256};
    int status = 0;
    for (int found; (found = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (found == 'h') {
            options->help = true;
        } else if (found == ':') {
            status = error_set(error, "%s needs a value", argv[optind - 1]);
        } else if (found == '?') {
            status = reject_flag(argv[optind - 1], error);
        } else {
            const struct flag *flag = &flags[found - 256];
            *given |= 1U << (found - 256);
            void *member = (char *)options + flag->offset;
            if (flag->value)
                *(const char **)member = optarg;
            else
                *(bool *)member = true;
        }
    }
    return status;
}

static const struct command *find_command(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    struct suggestion nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        suggestion_offer(&nearest, commands[i].name);
    error_set(error, "unknown command '%.64s'; did you mean '%s'?", name, nearest.best);
    return NULL;
}

static int check_use(const struct command *command, char **operands, unsigned given,
                     struct options *options, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if ((given >> i & 1) && !text_lists(command->options, flags[i].name) &&
            !text_lists(COMMON, flags[i].name))
            return error_set(error, "%s takes no --%s", command->name, flags[i].name);
    if (command->operand && *operands)
        options->argument = *operands++;
    else if (command->operand && *command->operand != '[')
        return error_set(error, "%s needs a %s, as in: %s", command->name, command->operand,
                         command->example);
    if (*operands)
        return error_set(error, "unexpected argument '%.64s'", *operands);
    if ((command->event == EVENT_PROLOG || command->event == EVENT_EPILOG) && !options->job)
        return error_set(error, "%s needs --job ID", command->name);
    return 0;
}

int arguments_parse(int argc, char **argv, const struct command **command, struct options *options,
                    struct error *error)
{
    unsigned given = 0;
    *command = NULL;
    if (read_flags(argc, argv, options, &given, error) < 0)
        return -1;
    char **words = argv + optind;
    if (*words && strcmp(*words, "help") == 0) {
        options->help = true;
        words++;
    }
    const struct command *named = *words ? find_command(*words, error) : NULL;
    if (*words && !named)
        return -1;
    if (options->version)
        puts("railcheck " RAILCHECK_VERSION);
    else if (options->help)
        print_help(named);
    else if (!named)
        return error_set(error, "no command given; try 'railcheck check' or 'railcheck --help'");
    else
        return check_use(*command = named, words + 1, given, options, error);
    return 0;
}
