// A guest stream for a host that can only run commands, each of which carries one piece of it.
//
// A process holds the host's end of the stream between commands, and lends it to each. Pieces are
// printed and read as base64, since a command's input and output may only be text.
#pragma once

#include <envhost/fd.hpp>

namespace envhost::guest {

// Starts the process that holds the stream. That process ends when no command has come for a while.
void open_mailbox(const std::string& name, Fd stream);

// Sends the standard input to the guest.
void put_in_mailbox(const std::string& name);

// Drops `taken` bytes, which the host has received, and prints up to `most` of the bytes that
// follow, or "end". Printed bytes stay until the next command, so a reply that was cut loses
// nothing.
void take_from_mailbox(const std::string& name, std::size_t taken, std::size_t most);

}  // namespace envhost::guest
