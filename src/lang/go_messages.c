#include "lang/go_messages.h"

#include "base/match.h"
#include "lang/go_runtime.h"

const struct go_message *go_message_of(const struct module *module, const struct type *type)
{
    static const struct go_message unquoted_url = {"*net/url.Error", "{Op} {URL}: {Err}", true};
    static const struct go_message messages[] = {
        {"*errors.errorString", "{s}", true},
        {"*fmt.wrapError", "{msg}", true},
        {"*fmt.wrapErrors", "{msg}", true},
        {"*errors.joinError", "{errs:lines}", true},
        {"*io/fs.PathError", "{Op} {Path}: {Err}", true},
        {"*os.PathError", "{Op} {Path}: {Err}", true},
        {"*os.LinkError", "{Op} {Old} {New}: {Err}", true},
        {"*os.SyscallError", "{Syscall}: {Err}", true},
        {"*os/exec.Error", "exec: {Name:q}: {Err}", true},
        {"syscall.Errno", "{:errno}", true},
        {"*strconv.NumError", "strconv.{Func}: parsing {Num:q}: {Err}", true},
        {"context.deadlineExceededError", "context deadline exceeded", true},
        {"*internal/poll.DeadlineExceededError", "i/o timeout", true},
        {"*internal/poll.TimeoutError", "i/o timeout", true},
        {"internal/poll.errNetClosing", "use of closed network connection", true},
        {"*net.timeoutError", "i/o timeout", true},
        {"net.canceledError", "operation was canceled", true},
        {"*net.OpError", "{Op}[ {Net}][ {Source}->{Addr}| {Source}| {Addr}]: {Err}", true},
        {"*net.AddrError", "[address {Addr}: ]{Err}", true},
        {"*net.DNSError", "lookup {Name}[ on {Server}]: {Err}", true},
        {"*net.ParseError", "invalid {Type}: {Text}", true},
        {"net.UnknownNetworkError", "unknown network {}", true},
        {"*net/url.Error", "{Op} {URL:q}: {Err}", true},
        {"net/url.EscapeError", "invalid URL escape {:q}", true},
        {"*net/http.httpError", "{err}", true},
        {"*net/http.timeoutError", "{err}", true},
        {"*net/http.ProtocolError", "{ErrorString}", true},
        {"*net/http.MaxBytesError", "http: request body too large", true},
        {"*encoding/json.SyntaxError", "{msg}", true},
        {"encoding/base64.CorruptInputError", "illegal base64 data at input byte {}", true},
        {"runtime.errorString", "runtime error: {}", true},
        {"runtime.plainError", "{}", true},
        {"*net.TCPAddr", "[{Zone}!]{IP:host}:{Port}", false},
        {"*net.UDPAddr", "[{Zone}!]{IP:host}:{Port}", false},
        {"*net.UnixAddr", "{Name}", false},
    };
    if (!type->name || !module->go)
        return NULL;
    if (module->go->release < 14 && same(type->name, unquoted_url.type))
        return &unquoted_url;
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (same(type->name, messages[i].type))
            return &messages[i];
    return NULL;
}
