# A project of 60 libraries with 50 sources each. With --dry-run, make only prints its commands.
digits := 0 1 2 3 4 5 6 7 8 9
libraries := $(foreach kind,net disk text math view core,$(addprefix $(kind),$(digits)))
parts := $(foreach kind,read write parse check index,$(addprefix $(kind),$(digits)))

define library
$1_objects := $(patsubst %,out/$1/%.o,$(parts))
$1_headers := $(patsubst %,include/$1/%.h,$(digits))
$$($1_objects): FLAGS += -DLIBRARY=$1 $$(addprefix -I,$$(sort $$(dir $$($1_headers))))
$$($1_objects): $$($1_headers)
out/lib$1.a: $$($1_objects)
	ar rcs $$@ $$(sort $$^)
endef

FLAGS = -O2 $(addprefix -W,all extra shadow)
out/program: $(libraries:%=out/lib%.a)
	cc -o $@ $(patsubst out/lib%.a,-l%,$^)
$(foreach name,$(libraries),$(eval $(call library,$(name))))

out/%.o: src/%.c
	cc $(FLAGS) -MF $(@:.o=.d) $(addprefix -include ,$(filter %.h,$^)) -c $< -o $@
src/%.c: ;
include/%.h: ;
.SECONDARY:
