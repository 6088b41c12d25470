/* libsecp256k1: makes keys, signs and verifies. The crate gives its names a prefix. */
#include "common.h"
#include <secp256k1.h>
#include <secp256k1_preallocated.h>

#define S(name) rustsecp256k1_v0_14_##name

void run(void) {
  void *memory = malloc(S(context_preallocated_size)(SECP256K1_CONTEXT_NONE));
  S(context) *context = S(context_preallocated_create)(memory, SECP256K1_CONTEXT_NONE);
  uint8_t secret[32] = {1}, message[32] = {2};
  S(ecdsa_signature) signature;
  for (int i = 0; i < 250; i++) {
    S(pubkey) key;
    REQUIRE(S(ec_pubkey_create)(context, &key, secret));
    REQUIRE(S(ecdsa_sign)(context, &signature, message, secret, NULL, NULL));
    REQUIRE(S(ecdsa_verify)(context, &signature, message, &key));
    memcpy(secret, signature.data, sizeof secret);
    memcpy(message, signature.data + sizeof secret, sizeof message);
  }
  print_digest("signature", &signature, sizeof signature);
  free(memory);
}
