/* IP addresses, and GIDs, in one form: 16 bytes, with IPv4 mapped into IPv6 as RoCE does it. */
#ifndef RAILCHECK_PROBE_IP_H
#define RAILCHECK_PROBE_IP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros means "none". */
struct ip {
    uint8_t bytes[16];
};

struct subnet {
    struct ip ip;
    uint8_t bits; /* of the 128 */
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct ip_text {
    char text[INET6_ADDRSTRLEN];
};

bool ip_is_set(const struct ip *ip);
bool ip_is_v4(const struct ip *ip);
bool ip_is_link_local(const struct ip *ip);
bool ip_equal(const struct ip *a, const struct ip *b);
struct ip_text ip_format(const struct ip *ip);

/* Any other family, or NULL, gives none. */
struct ip ip_from_socket(const struct sockaddr *address);
/* Returns the address's length. */
socklen_t ip_to_socket(const struct ip *ip, uint16_t port, union socket_address *address);

/* Reads 10.1.0.0/16, fd00::/64 or one address. Returns -1 for anything else. */
int subnet_parse(const char *text, struct subnet *subnet);
bool subnet_holds(const struct subnet *subnet, const struct ip *ip);
/* Whether any subnet of a list holds the address. */
bool subnets_hold(const char *list, const struct ip *ip);

#endif
