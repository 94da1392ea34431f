#include "probe/ip.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define V4_AT 12

static const struct ip v4_prefix = {.bytes = {[10] = 0xff, [11] = 0xff}};

bool ip_is_set(const struct ip *ip)
{
    return !ip_equal(ip, &(struct ip){0});
}

bool ip_is_v4(const struct ip *ip)
{
    return memcmp(ip, &v4_prefix, V4_AT) == 0;
}

bool ip_is_link_local(const struct ip *ip)
{
    return ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80;
}

bool ip_equal(const struct ip *a, const struct ip *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

struct ip_text ip_format(const struct ip *ip)
{
    struct ip_text out = {""};
    bool v4 = ip_is_v4(ip);
    inet_ntop(v4 ? AF_INET : AF_INET6, ip->bytes + (v4 ? V4_AT : 0), out.text, sizeof(out.text));
    return out;
}

struct ip ip_from_socket(const struct sockaddr *address)
{
    struct ip ip = {0};
    if (address && address->sa_family == AF_INET6)
        memcpy(ip.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof(ip));
    if (address && address->sa_family == AF_INET) {
        ip = v4_prefix;
        memcpy(ip.bytes + V4_AT, &((const struct sockaddr_in *)address)->sin_addr, 4);
    }
    return ip;
}

socklen_t ip_to_socket(const struct ip *ip, uint16_t port, union socket_address *address)
{
    if (ip_is_v4(ip)) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&address->v4.sin_addr, ip->bytes + V4_AT, 4);
        return sizeof(address->v4);
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&address->v6.sin6_addr, ip->bytes, sizeof(*ip));
    return sizeof(address->v6);
}

int subnet_parse(const char *text, struct subnet *subnet)
{
    char address[INET6_ADDRSTRLEN + 4];
    if (!TEXT_COPY(address, text))
        return -1;
    char *slash = strchr(address, '/');
    if (slash)
        *slash = '\0';
    subnet->ip = v4_prefix;
    bool v4 = inet_pton(AF_INET, address, subnet->ip.bytes + V4_AT) == 1;
    if (!v4 && inet_pton(AF_INET6, address, subnet->ip.bytes) != 1)
        return -1;
    uint64_t most = v4 ? 32 : 128, bits = most;
    if (slash && (parse_count(slash + 1, &bits) < 0 || bits > most))
        return -1;
    subnet->bits = (uint8_t)(128 - most + bits);
    return 0;
}

bool subnet_holds(const struct subnet *subnet, const struct ip *ip)
{
    size_t whole = subnet->bits / 8, rest = subnet->bits % 8;
    if (subnet->bits > 128 || memcmp(&subnet->ip, ip, whole) != 0)
        return false;
    return rest == 0 || (subnet->ip.bytes[whole] ^ ip->bytes[whole]) >> (8 - rest) == 0;
}

bool subnets_hold(const char *list, const struct ip *ip)
{
    char word[128];
    struct subnet subnet;
    while (text_next_word(&list, word, sizeof(word)))
        if (subnet_parse(word, &subnet) == 0 && subnet_holds(&subnet, ip))
            return true;
    return false;
}
