/* The words that settings and findings share. Each table of names follows its enum, to a NULL. */
#ifndef RAILCHECK_BASE_VERDICT_H
#define RAILCHECK_BASE_VERDICT_H

enum severity {
    SEVERITY_OFF, /* a rule's action only: it yields no finding */
    SEVERITY_INFO,
    SEVERITY_WARN,
    SEVERITY_DRAIN,
};

enum blame {
    BLAME_UNKNOWN,
    BLAME_SELF,
    BLAME_PEER,
    BLAME_PATH,
    BLAME_FABRIC,
    BLAME_APPLICATION,
    BLAME_CONFIG,
};

/* The kind of check behind a drain, which decides how the node comes back. */
enum cause {
    CAUSE_NONE,
    CAUSE_PORT,   /* a port's state, rate or PCIe link */
    CAUSE_PEER,   /* the peer check */
    CAUSE_ERRORS, /* a count of errors */
    CAUSE_STUCK,  /* stuck resources, the self-test or a blocked call: reboot needed */
    CAUSE_FATAL,  /* a fatal adapter error: stands until a reboot */
};

/* From 0 to 5: the higher, the harder it is to come back from. */
int cause_weight(enum cause cause);

extern const char *const severity_names[];
extern const char *const blame_names[];
extern const char *const cause_names[];

#endif
